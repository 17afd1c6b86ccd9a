// The types of what modules import from filters.js.
import type { Content } from "./kit.js";

export function chosen(name: string, values: string[]): string | null;
export function filterBy(changes: Record<string, string | null>): void;
export function selectFilter(
  name: string,
  title: string,
  options: string[][],
  usual?: string,
): HTMLElement;
export function searchFilter(): HTMLElement;
export function switchFilter(name: string, title: string): HTMLElement;
export function filterBar(controls: Content, ...actions: Content[]): HTMLElement;
export function searched(): string;
export function matchesSearch<Row>(describe: (row: Row) => string[]): (row: Row) => boolean;
export function downloadCsv(lines: unknown[][]): void;
export function listSection(title: string): HTMLElement;
export function showRows<Row>(rows: Row[], page: number, draw: (rows: Row[]) => Content): void;
