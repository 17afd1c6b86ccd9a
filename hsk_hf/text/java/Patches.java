package org.snu.ids.ha.ma;

import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_int;

import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;

/**
 * Redirects Kkma's costliest calls, in copies of two classes made at start-up. No redirection
 * changes an analysis. The Python side checks the hash of Kkma's jar before it starts the worker.
 */
final class Patches {
    /** Ordinary text peaks near 250 candidates for a span; runs like "는는는는" grow without end. */
    private static final int MAX_CANDIDATES = 300;

    private static final String PACKAGE = "org.snu.ids.ha.ma.";
    private static final ClassDesc BUILDER = ClassDesc.of("java.lang.StringBuilder");

    private Patches() {}

    static void install() throws IOException, IllegalAccessException {
        define("MCandidate", (code, element) -> {
            if (element instanceof InvokeInstruction call && isTableLookup(call)) {
                code.invokestatic(own("Probabilities"), call.name().stringValue(), call.typeSymbol());
            } else if (element instanceof InvokeInstruction call && is(call, "MCandidate", "calcHashCode")) {
                code.dup()
                        .invokestatic(own("CandidateHash"), "of", MethodTypeDesc.of(CD_int, own("MCandidate")))
                        .putfield(own("MCandidate"), "hashCode", CD_int);
            } else {
                code.with(element);
            }
        });
        define("MorphemeAnalyzer", (code, element) -> {
            if (element instanceof InvokeInstruction call && isDebugAppend(call)) {
                code.invokestatic(own("Patches"), "watch", MethodTypeDesc.of(BUILDER, BUILDER, CD_Object));
            } else {
                code.with(element);
            }
        });
    }

    /** Stands where Kkma formats a span's candidates for a debug log that nobody reads. */
    static StringBuilder watch(StringBuilder log, Object candidates) {
        if (((MExpression) candidates).size() > MAX_CANDIDATES) {
            throw new IllegalStateException("too many candidate analyses");
        }
        return log;
    }

    private static boolean isTableLookup(InvokeInstruction call) {
        String owner = call.owner().asInternalName();
        return owner.endsWith("/PDDictionary") || owner.endsWith("/SpacingPDDictionary");
    }

    private static boolean isDebugAppend(InvokeInstruction call) {
        return is(call, "StringBuilder", "append") && call.typeSymbol().parameterType(0).equals(CD_Object);
    }

    private static boolean is(InvokeInstruction call, String owner, String method) {
        return call.name().equalsString(method) && call.owner().asInternalName().endsWith("/" + owner);
    }

    private static ClassDesc own(String name) {
        return ClassDesc.of(PACKAGE + name);
    }

    private static void define(String name, CodeTransform patch) throws IOException, IllegalAccessException {
        try (InputStream original = Patches.class.getResourceAsStream(name + ".class")) {
            ClassFile files = ClassFile.of();
            MethodHandles.lookup().defineClass(files.transformClass(
                    files.parse(original.readAllBytes()), ClassTransform.transformingMethodBodies(patch)));
        }
    }
}
