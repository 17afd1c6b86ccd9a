package hsk;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Collectors;

/**
 * An analyser behind a pipe. A request is a line of tab-separated texts, and its reply is a line
 * of tab-separated analyses. In an analysis, U+001E separates records and U+001F their fields. An
 * empty analysis is a refusal.
 */
public final class Pipe {
    public interface Analyzer {
        List<List<String>> analyze(String text) throws Exception;
    }

    private final PrintStream replies = System.out;
    private final BlockingQueue<String> requests = new LinkedBlockingQueue<>();

    /** Open it before the analyser loads, since analysers print to standard output. */
    public Pipe() {
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        Thread.ofPlatform().daemon().start(this::readUntilClosed);
    }

    public void serve(Analyzer analyzer, boolean threadSafe) throws Exception {
        while (true) {
            List<String> texts = List.of(requests.take().split("\t"));
            String reply = (threadSafe ? texts.parallelStream() : texts.stream())
                    .map(text -> answer(analyzer, text))
                    .collect(Collectors.joining("\t", "", "\n"));
            replies.write(reply.getBytes(UTF_8));
            replies.flush();
        }
    }

    /** Has its own thread, so that the worker ends with its parent even in mid-request. */
    private void readUntilClosed() {
        try (BufferedReader input = new BufferedReader(new InputStreamReader(System.in, UTF_8))) {
            input.lines().forEach(requests::add);
        } catch (IOException closed) {
            // The parent is gone, which is the same as the end of the input.
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }

    private static String answer(Analyzer analyzer, String text) {
        try {
            return analyzer.analyze(text).stream()
                    .map(fields -> String.join("\u001f", fields))
                    .collect(Collectors.joining("\u001e"));
        } catch (Exception tooAmbiguousOrAFaultInTheAnalyzer) {
            return "";
        }
    }
}
