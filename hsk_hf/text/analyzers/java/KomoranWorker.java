package hsk;

import java.util.List;
import kr.co.shineware.nlp.komoran.core.Komoran;
import kr.co.shineware.nlp.komoran.model.Token;

/** A record is a morpheme: its form, tag, start and end. The argument is KoNLPy's java folder. */
public final class KomoranWorker {
    private KomoranWorker() {}

    public static void main(String[] args) throws Exception {
        Pipe pipe = new Pipe();
        Komoran komoran = new Komoran(args[0] + "/data/models");
        pipe.serve(text -> records(komoran.analyze(text).getTokenList()), false);
    }

    private static List<List<String>> records(List<Token> tokens) {
        return tokens.stream()
                .map(t -> List.of(t.getMorph(), t.getPos(), "" + t.getBeginIndex(), "" + t.getEndIndex()))
                .toList();
    }
}
