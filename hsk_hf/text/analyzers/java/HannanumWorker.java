package hsk;

import java.util.ArrayList;
import java.util.List;
import kr.ac.kaist.swrc.jhannanum.comm.Eojeol;
import kr.ac.kaist.swrc.jhannanum.comm.Sentence;
import kr.ac.kaist.swrc.jhannanum.hannanum.Workflow;
import kr.ac.kaist.swrc.jhannanum.plugin.MajorPlugin.MorphAnalyzer.ChartMorphAnalyzer.ChartMorphAnalyzer;
import kr.ac.kaist.swrc.jhannanum.plugin.MajorPlugin.PosTagger.HmmPosTagger.HMMTagger;
import kr.ac.kaist.swrc.jhannanum.plugin.SupplementPlugin.MorphemeProcessor.UnknownMorphProcessor.UnknownProcessor;
import kr.ac.kaist.swrc.jhannanum.plugin.SupplementPlugin.PlainTextProcessor.InformalSentenceFilter.InformalSentenceFilter;
import kr.ac.kaist.swrc.jhannanum.plugin.SupplementPlugin.PlainTextProcessor.SentenceSegmentor.SentenceSegmentor;

/**
 * A record is a word: its surface, then each morpheme's form and tag. The argument is KoNLPy's
 * java folder. KoNLPy ends its workflow by merging the tags into 9 or 22, which loses the cases
 * that the phrase prior needs, so that step is left out.
 */
public final class HannanumWorker {
    private static final String PLUGINS = "conf/plugin/MajorPlugin/";

    private HannanumWorker() {}

    public static void main(String[] args) throws Exception {
        Pipe pipe = new Pipe();
        Workflow workflow = new Workflow(args[0]);
        workflow.appendPlainTextProcessor(new SentenceSegmentor(), null);
        workflow.appendPlainTextProcessor(new InformalSentenceFilter(), null);
        workflow.setMorphAnalyzer(
                new ChartMorphAnalyzer(), PLUGINS + "MorphAnalyzer/ChartMorphAnalyzer.json");
        workflow.appendMorphemeProcessor(new UnknownProcessor(), null);
        workflow.setPosTagger(new HMMTagger(), PLUGINS + "PosTagger/HmmPosTagger.json");
        workflow.activateWorkflow(false);
        pipe.serve(text -> analyze(workflow, text), false);
    }

    private static List<List<String>> analyze(Workflow workflow, String text) throws Exception {
        List<List<String>> words = new ArrayList<>();
        workflow.analyze(text);
        for (Sentence sentence : workflow.getResultOfDocument(new Sentence(0, 0, false))) {
            for (int at = 0; at < sentence.length; at++) {
                Eojeol word = sentence.getEojeol(at);
                List<String> fields = new ArrayList<>(List.of(sentence.getPlainEojeols()[at]));
                for (int part = 0; part < word.length; part++) {
                    fields.add(word.getMorpheme(part));
                    fields.add(word.getTag(part));
                }
                words.add(fields);
            }
        }
        return words;
    }
}
