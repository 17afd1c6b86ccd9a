package org.snu.ids.ha.ma;

import static java.lang.constant.ConstantDescs.CD_Object;
import static java.lang.constant.ConstantDescs.CD_int;

import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.classfile.instruction.InvokeInstruction;
import java.lang.constant.ClassDesc;
import java.lang.constant.MethodTypeDesc;
import java.lang.invoke.MethodHandles;
import org.snu.ids.ha.dic.DicReader;

/**
 * Redirects Kkma's costliest calls, in copies of three classes made at start-up. No redirection
 * changes an analysis. The Python side checks the hash of Kkma's jar before it starts the worker.
 */
final class Patches {
    /** Ordinary text peaks near 250 candidates for a span; runs like "는는는는" grow without end. */
    private static final int MAX_CANDIDATES = 300;

    private static final String PACKAGE = "org.snu.ids.ha.ma.";
    private static final ClassDesc BUILDER = ClassDesc.of("java.lang.StringBuilder");

    private Patches() {}

    static void install() throws IOException, IllegalAccessException {
        define(DicReader.class, "Dictionary", (code, element) -> {
            if (element instanceof InvokeInstruction call && is(call, "Dictionary", "loadDic")) {
                code.pop();
            } else if (element instanceof InvokeInstruction call && is(call, "Dictionary", "add")) {
                code.invokestatic(own("Entries"), "postpone", asStatic(call));
            } else {
                redirectLookups(code, element);
            }
        });
        define(Patches.class, "MCandidate", (code, element) -> {
            if (element instanceof InvokeInstruction call && is(call, "MCandidate", "calcHashCode")) {
                code.dup()
                        .invokestatic(own("CandidateHash"), "of", MethodTypeDesc.of(CD_int, own("MCandidate")))
                        .putfield(own("MCandidate"), "hashCode", CD_int);
            } else {
                redirectLookups(code, element);
            }
        });
        define(Patches.class, "MorphemeAnalyzer", (code, element) -> {
            if (element instanceof InvokeInstruction call && isDebugAppend(call)) {
                code.invokestatic(own("Patches"), "watch", MethodTypeDesc.of(BUILDER, BUILDER, CD_Object));
            } else {
                redirectLookups(code, element);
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

    private static void redirectLookups(CodeBuilder code, CodeElement element) {
        if (element instanceof InvokeInstruction call && isTableLookup(call)) {
            code.invokestatic(own("Probabilities"), call.name().stringValue(), call.typeSymbol());
        } else if (element instanceof InvokeInstruction call && isEntryLookup(call)) {
            code.invokestatic(own("Entries"), call.name().stringValue(), asStatic(call));
        } else {
            code.with(element);
        }
    }

    private static MethodTypeDesc asStatic(InvokeInstruction call) {
        return call.typeSymbol().insertParameterTypes(0, call.owner().asSymbol());
    }

    private static boolean isEntryLookup(InvokeInstruction call) {
        return is(call, "Dictionary", "getMExpression") || is(call, "Dictionary", "containNoun");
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

    /** Defines the class `name` in the package of `neighbour`, before Kkma can load its own. */
    private static void define(Class<?> neighbour, String name, CodeTransform patch)
            throws IOException, IllegalAccessException {
        try (InputStream original = neighbour.getResourceAsStream(name + ".class")) {
            ClassFile files = ClassFile.of();
            MethodHandles.privateLookupIn(neighbour, MethodHandles.lookup()).defineClass(files.transformClass(
                    files.parse(original.readAllBytes()), ClassTransform.transformingMethodBodies(patch)));
        }
    }
}
