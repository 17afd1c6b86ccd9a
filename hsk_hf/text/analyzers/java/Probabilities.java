package org.snu.ids.ha.ma;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.snu.ids.ha.constants.POSTag;

/**
 * Kkma's log-probability tables, read from its own files into one flat table with 64-bit keys.
 * Kkma builds a string and takes a lock for each look-up. The public methods keep Kkma's names
 * and signatures, because Patches sends its calls here.
 */
public final class Probabilities {
    private enum Table { TAG, MORPHEME, TAG_GIVEN_FORM, WITHIN_WORD, ACROSS_WORDS, SPACED, JOINED }

    private static final int SLOTS = 1 << 21;
    /** Far from every ordinal: mix(x, x) is zero, which would make keys of two tables equal. */
    private static final long SEED = 0x2545F4914F6CDD1DL;
    private static final long[] KEYS = new long[SLOTS];
    private static final float[] VALUES = new float[SLOTS];

    private static final float UNSEEN_TAG = -9;
    private static final float UNSEEN_MORPHEME = -18;
    private static final float RARE_MORPHEME = -14;
    private static final float EVEN_ODDS = (float) Math.log(0.5);
    /** How Kkma spells the missing form in a transition between two bare tags. */
    private static final String ANY_FORM = "null";
    private static final long[] FAMILIES = {POSTag.VX, POSTag.MD, POSTag.EP, POSTag.EF, POSTag.EC};
    private static final Pattern BLANKS = Pattern.compile("[ \t]+");

    private Probabilities() {}

    static void load() {
        read("pos", row -> put(key(Table.TAG, 0, "", tag(row[0])), row[1]));
        read("morp", row -> put(key(Table.MORPHEME, 0, row[0], tag(row[1])), row[2]));
        read("pos_g_exp", row -> put(key(Table.TAG_GIVEN_FORM, 0, row[0], tag(row[1])), row[2]));
        read("pos_g_morp_intra", row -> putTransition(Table.WITHIN_WORD, row));
        read("pos_g_morp_inter", row -> putTransition(Table.ACROSS_WORDS, row));
        read("syllable_bi", row -> {
            if (row[0].length() == 1 && row[1].length() == 1) {
                put(key(Table.SPACED, row[0].charAt(0), "", row[1].charAt(0)), row[2]);
                put(key(Table.JOINED, row[0].charAt(0), "", row[1].charAt(0)), row[3]);
            }
        });
    }

    public static float getLnprPosGExp(String form, long tag) {
        float known = get(key(Table.TAG_GIVEN_FORM, 0, form, coarse(tag)), Float.NaN);
        return Float.isNaN(known) ? get(key(Table.TAG, 0, "", coarse(tag)), UNSEEN_TAG) : known;
    }

    public static float getLnprPosGMorpIntra(long previousTag, String form, long tag) {
        return transition(Table.WITHIN_WORD, coarse(previousTag), form, coarse(tag));
    }

    public static float getLnprPosGMorpInter(long previousTag, String form, long tag) {
        return transition(Table.ACROSS_WORDS, coarse(previousTag), form, coarse(tag));
    }

    public static float getProb(char left, char right, boolean spaced) {
        return get(key(spaced ? Table.SPACED : Table.JOINED, left, "", right), EVEN_ODDS);
    }

    public static float getProb(String surface) {
        String text = surface.trim();
        if (text.isEmpty()) {
            return Float.MIN_VALUE;
        }
        if (text.indexOf(' ') >= 0) {
            text = BLANKS.matcher(text).replaceAll(" ");
        }
        float sum = 0;
        int at = 0;
        while (at + 1 < text.length()) {
            // Kkma pairs a syllable with the space after it, not with the next syllable.
            boolean spaced = text.charAt(at + 1) == ' ';
            sum += getProb(text.charAt(at), text.charAt(at + 1), spaced);
            at += spaced ? 2 : 1;
        }
        return sum;
    }

    static long mix(long hash, long value) {
        long mixed = (hash ^ value) * 0x9E3779B97F4A7C15L;
        mixed = (mixed ^ (mixed >>> 32)) * 0xD6E8FEB86659FD93L;
        return mixed ^ (mixed >>> 32);
    }

    private static float transition(Table table, long previousTag, String form, long tag) {
        float known = get(key(table, previousTag, form, tag), Float.NaN);
        if (!Float.isNaN(known)) {
            return known;
        }
        boolean rare = get(key(Table.MORPHEME, 0, form, tag), UNSEEN_MORPHEME) < RARE_MORPHEME;
        return rare ? get(key(table, previousTag, ANY_FORM, tag), UNSEEN_MORPHEME) : UNSEEN_MORPHEME;
    }

    /** The tables know tag families, not their members. */
    private static long coarse(long tag) {
        if ((tag & (POSTag.NNA | POSTag.UN)) > 0) return POSTag.NNA;
        if ((tag & (POSTag.NNM | POSTag.NNB)) > 0) return POSTag.NNB;
        for (long family : FAMILIES) {
            if ((tag & family) > 0) return family;
        }
        return tag;
    }

    private static long tag(String name) {
        return POSTag.getTagNum(name);
    }

    private static long key(Table table, long before, String form, long after) {
        long hash = mix(mix(mix(SEED, table.ordinal()), before), after);
        for (int i = 0; i < form.length(); i++) {
            hash = mix(hash, form.charAt(i));
        }
        return hash | Long.MIN_VALUE; // Never zero, which marks a free slot.
    }

    private static int slot(long key) {
        int slot = (int) key & (SLOTS - 1);
        while (KEYS[slot] != 0 && KEYS[slot] != key) {
            slot = (slot + 1) & (SLOTS - 1);
        }
        return slot;
    }

    private static float get(long key, float otherwise) {
        int slot = slot(key);
        return KEYS[slot] == 0 ? otherwise : VALUES[slot];
    }

    private static void put(long key, String value) {
        int slot = slot(key);
        KEYS[slot] = key;
        VALUES[slot] = Float.parseFloat(value);
    }

    private static void putTransition(Table table, String[] row) {
        String form = row.length == 4 ? row[1] : ANY_FORM;
        put(key(table, tag(row[0]), form, tag(row[row.length - 2])), row[row.length - 1]);
    }

    private static void read(String name, Consumer<String[]> onRow) {
        var file = Probabilities.class.getResourceAsStream("/dic/prob/lnpr_" + name + ".dic");
        try (BufferedReader reader = new BufferedReader(new InputStreamReader(file, UTF_8))) {
            for (String line = reader.readLine(); line != null; line = reader.readLine()) {
                String row = line.trim();
                if (!row.isEmpty() && !row.startsWith("//")) {
                    onRow.accept(row.split("\t"));
                }
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
