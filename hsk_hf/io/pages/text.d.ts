// The types of what modules import from text.js.
import type { Colours, Content } from "./kit.js";

/** Each span is a start and an end, in code points. */
export function markedText(
  letters: string[],
  evidence: number[][],
  marks: number[][],
  from?: number,
  to?: number,
): Content[];
export function withSearchMarks(text: string): Content[];
export function excerpts(letters: string[], spans: number[][], context?: number): number[][];
export function labelName(label: string): string;
export function labelView(label: string, colour: Colours): HTMLSpanElement;

/** `row` is what `answer_row` in page.py returns. */
export function answerView(row: object, colour: Colours, marks?: number[][]): HTMLElement;
export function answerKey(isRating: boolean, hasPhrases: boolean): Content[][];
