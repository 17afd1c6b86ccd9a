// The types of what modules import from rows.js.
import type { Colours } from "./kit.js";

export const IS_RATING: boolean;
/** Those that any row has, the commonest first or ratings in order. "" stands for none. */
export const LABELS: string[];
export const colour: Colours;
export function countLabels(rows: { names: string[] }[]): Map<string, number>;
export function labelFilter(withCounts: boolean): HTMLElement;
export function rowView(row: object, marks: number[][]): HTMLElement;
export function rowsKey(hasPhrases: boolean): HTMLElement;
export function downloadButton(matchingRows: () => object[]): HTMLButtonElement;
