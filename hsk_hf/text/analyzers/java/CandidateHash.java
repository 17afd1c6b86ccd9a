package org.snu.ids.ha.ma;

/**
 * The hash by which Kkma tells candidates apart: that of the string "form/tag+form/tag!a!b!c!d".
 * String hashes are polynomials, so the same number can be composed without building the string.
 */
final class CandidateHash {
    /** A number's decimal digits as a hash, and 31 to the power of their count. */
    private record Digits(long number, int hash, int scale) {}

    /** Entries are immutable, so threads may race on a slot. */
    private static final Digits[] RECENT = new Digits[1 << 12];

    private CandidateHash() {}

    static int of(MCandidate candidate) {
        int hash = 0;
        for (int i = 0; i < candidate.size(); i++) {
            Morpheme morpheme = candidate.get(i);
            String form = String.valueOf(morpheme.string);
            hash = (i == 0 ? 0 : hash * 31 + '+') * scale(form) + form.hashCode();
            hash = append(hash, '/', morpheme.infoEnc);
        }
        hash = append(hash, '!', candidate.atlEnc);
        hash = append(hash, '!', candidate.hclEnc);
        hash = append(hash, '!', candidate.cclEnc);
        return append(hash, '!', candidate.eclEnc);
    }

    private static int append(int hash, char separator, long number) {
        int slot = (int) (Probabilities.mix(0, number) & (RECENT.length - 1));
        Digits digits = RECENT[slot];
        if (digits == null || digits.number != number) {
            String text = Long.toString(number);
            digits = new Digits(number, text.hashCode(), scale(text));
            RECENT[slot] = digits;
        }
        return (hash * 31 + separator) * digits.scale + digits.hash;
    }

    private static int scale(String text) {
        int scale = 1;
        for (int i = 0; i < text.length(); i++) {
            scale *= 31;
        }
        return scale;
    }
}
