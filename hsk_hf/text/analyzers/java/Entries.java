package org.snu.ids.ha.ma;

import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.snu.ids.ha.dic.DicReader;
import org.snu.ids.ha.dic.Dictionary;
import org.snu.ids.ha.dic.RawDicFileReader;
import org.snu.ids.ha.dic.SimpleDicFileReader;
import org.snu.ids.ha.dic.SimpleDicReader;

/**
 * Fills Kkma's dictionary on demand. Kkma builds all 365,048 entries before its first answer, which
 * is most of its start-up time and memory. Here a line of its files is parsed when a look-up starts
 * as the line does, and an entry is scored when it is first looked up. Kkma's own code does both.
 */
public final class Entries {
    private record Line(int number, String text) {}

    private record Candidate(int line, MCandidate analysis) {}

    /** In Kkma's order, which decides the order of an entry's candidates. raw.dic follows. */
    private static final List<String> FILES = List.of("noun", "verb", "simple", "person", "kcc");
    private static final int MAX_PREFIX = 3;

    private static final Map<String, List<Line>> UNPARSED = new HashMap<>();
    private static final Map<String, List<Candidate>> UNSCORED = new HashMap<>();
    private static MethodHandle parse;
    private static MethodHandle add;
    private static int lineNumber;

    private Entries() {}

    static void index(Dictionary empty) throws Throwable {
        var inside = MethodHandles.privateLookupIn(Dictionary.class, MethodHandles.lookup());
        parse = inside.findVirtual(Dictionary.class, "load", methodType(void.class, DicReader.class));
        add = inside.findVirtual(Dictionary.class, "add", methodType(void.class, String.class, MCandidate.class));
        for (String name : FILES) {
            DicReader file = new SimpleDicFileReader("/dic/" + name + ".dic");
            for (String text = file.readLine(); text != null; text = file.readLine()) {
                Line line = new Line(lineNumber++, text);
                UNPARSED.computeIfAbsent(prefix(text.trim()), _ -> new ArrayList<>(1)).add(line);
            }
            file.cleanup();
        }
        parse.invoke(empty, new RawDicFileReader("/dic/raw.dic"));
    }

    /** Stands where Kkma's parser adds a candidate to an entry. */
    public static void postpone(Dictionary dictionary, String surface, MCandidate analysis) {
        UNSCORED.computeIfAbsent(surface, _ -> new ArrayList<>(1)).add(new Candidate(lineNumber, analysis));
    }

    public static MExpression getMExpression(Dictionary dictionary, String surface) throws Throwable {
        complete(dictionary, surface);
        return dictionary.getMExpression(surface);
    }

    public static boolean containNoun(Dictionary dictionary, String surface) throws Throwable {
        complete(dictionary, surface);
        return dictionary.containNoun(surface);
    }

    private static synchronized void complete(Dictionary dictionary, String surface) throws Throwable {
        for (int length = 0; length <= Math.min(surface.length(), MAX_PREFIX); length++) {
            for (Line line : take(UNPARSED, surface.substring(0, length))) {
                lineNumber = line.number;
                parse.invoke(dictionary, reader(line.text));
            }
        }
        for (Candidate candidate : sorted(take(UNSCORED, surface))) {
            add.invoke(dictionary, surface, candidate.analysis);
        }
    }

    /** How every form from a line such as "word/TAG" starts. A stem changes at its end: 모르, 몰라. */
    private static String prefix(String line) {
        int end = line.indexOf('/');
        if (line.contains("/V") || line.contains("/XS")) {
            end -= line.startsWith("르", end - 1) ? 2 : 1;
        }
        return line.substring(0, Math.clamp(end, 0, MAX_PREFIX));
    }

    private static <T> List<T> take(Map<String, List<T>> waiting, String key) {
        List<T> found = waiting.remove(key);
        return found == null ? List.of() : found;
    }

    private static List<Candidate> sorted(List<Candidate> candidates) {
        if (candidates.size() > 1) {
            candidates.sort(Comparator.comparingInt(Candidate::line));
        }
        return candidates;
    }

    private static SimpleDicReader reader(String line) {
        var left = List.of(line).iterator();
        return new SimpleDicReader() {
            @Override
            public String readLine() {
                return left.hasNext() ? left.next() : null;
            }

            @Override
            public void cleanup() {}
        };
    }
}
