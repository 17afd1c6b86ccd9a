// The types of what modules import from text.js.
import type { Content } from "./kit.js";

/** Each span is a start and an end, in code points. */
export function markedText(
  letters: string[],
  evidence: number[][],
  marks: number[][],
  from?: number,
  to?: number,
): Content[];
export function withSearchMarks(text: string): Content[];
