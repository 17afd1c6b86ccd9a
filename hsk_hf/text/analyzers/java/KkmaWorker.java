package org.snu.ids.ha.ma;

import hsk.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.snu.ids.ha.dic.Dictionary;

/**
 * A record is one of Kkma's words: its surface, then each morpheme's form and tag.
 *
 * <p>This class and its helpers sit in Kkma's package because they read its package-private fields.
 */
public final class KkmaWorker {
    private KkmaWorker() {}

    public static void main(String[] args) throws Throwable {
        Pipe pipe = new Pipe();
        load();
        pipe.serve(KkmaWorker::analyze, true);
    }

    public static void load() throws Throwable {
        CompletableFuture<Void> tables = CompletableFuture.runAsync(Probabilities::load);
        Patches.install();
        Entries.index(Dictionary.getInstance());
        tables.join();
    }

    private static List<List<String>> analyze(String text) throws Exception {
        List<List<String>> words = new ArrayList<>();
        MorphemeAnalyzer kkma = new MorphemeAnalyzer();
        var best = kkma.leaveJustBest(kkma.postProcess(kkma.analyze(text)));
        for (Sentence sentence : kkma.divideToSentences(best)) {
            for (Eojeol word : sentence) {
                List<String> fields = new ArrayList<>(List.of(word.getExp()));
                for (Morpheme morpheme : word) {
                    fields.add(morpheme.getString());
                    fields.add(morpheme.getTag());
                }
                words.add(fields);
            }
        }
        return words;
    }
}
