package org.snu.ids.ha.ma;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;
import org.snu.ids.ha.dic.Dictionary;

/**
 * Kkma behind a pipe. A request is a line of tab-separated texts, and its reply is a line of
 * tab-separated analyses. In an analysis, U+001E separates Kkma's words, and U+001F separates a
 * word's surface, then each morpheme's form and tag. An empty analysis is a refusal.
 *
 * <p>These classes sit in Kkma's package because they read its package-private fields.
 */
public final class Worker {
    private Worker() {}

    public static void main(String[] args) throws Exception {
        PrintStream replies = System.out;
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        BlockingQueue<String> requests = new LinkedBlockingQueue<>();
        Thread.ofPlatform().daemon().start(() -> readUntilClosed(requests));

        CompletableFuture<Void> tables = CompletableFuture.runAsync(Probabilities::load);
        Patches.install();
        tables.join(); // The dictionary scores its entries from the tables as it loads.
        Dictionary.getInstance();

        while (true) {
            String reply = Arrays.stream(requests.take().split("\t"))
                    .parallel()
                    .map(Worker::analyze)
                    .collect(Collectors.joining("\t", "", "\n"));
            replies.write(reply.getBytes(UTF_8));
            replies.flush();
        }
    }

    /** Has its own thread, so that the worker ends with its parent even in mid-request. */
    private static void readUntilClosed(BlockingQueue<String> requests) {
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
            input.lines().forEach(requests::add);
        } catch (IOException closed) {
            // The parent is gone, which is the same as the end of the input.
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    private static String analyze(String text) {
        StringBuilder result = new StringBuilder();
        try {
            MorphemeAnalyzer kkma = new MorphemeAnalyzer();
            var best = kkma.leaveJustBest(kkma.postProcess(kkma.analyze(text)));
            for (Sentence sentence : kkma.divideToSentences(best)) {
                for (Eojeol word : sentence) {
                    result.append(result.isEmpty() ? "" : "\u001e").append(word.getExp());
                    for (Morpheme morpheme : word) {
                        result.append('\u001f').append(morpheme.getString());
                        result.append('\u001f').append(morpheme.getTag());
                    }
                }
            }
        } catch (Exception tooAmbiguousOrAFaultInKkma) {
            return "";
        }
        return result.toString();
    }
}
