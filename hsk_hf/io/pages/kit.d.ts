// The types of kit.js, for the modules that import from it.

/** Lists are flattened, and empty values are left out. */
export type Content = Node | string | number | false | null | undefined | readonly Content[];
export type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: never) => unknown)
>;
export type Colours = (label: string) => string;

/** A page's data. Each page casts them to its own types. */
export const ROWS: unknown[];
export const ABOUT: unknown;
export const TITLE: string;
export const COLOURS: string[];

export function $(id: string): HTMLElement;
export function printable(text: unknown): string;
export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes,
  ...children: Content[]
): HTMLElementTagNameMap[Tag];
export function fill<Parent extends Element>(element: Parent, ...children: Content[]): Parent;

/** Returns the wording of words.js. A module's own wording goes through wording.js. */
export function say(name: string, ...values: (string | number)[]): string;
export function number(value: number): string;
export function percent(share: number, digits?: number): string;
export function probability(score: number): string;
export function amount(value: number): string;
export function fold(text: string): string;

export function note(...children: Content[]): HTMLParagraphElement;
export function button(
  id: string,
  text: Content,
  onclick: (event: MouseEvent) => unknown,
  more?: Attributes,
): HTMLButtonElement;
export function palette(labels: Iterable<string>): Colours;
export function ratingPalette(range: number[]): Colours;
export function named(label: string, colour: Colours): HTMLSpanElement;
export function definitions(pairs: Content[][]): HTMLDListElement;
export function keyBox(pairs: Content[][], title?: string): HTMLDetailsElement;
export function table(
  title: string,
  head: Content[],
  rows: Content[][],
  kind?: string,
): HTMLDivElement;
export function numberCell(...content: Content[]): HTMLTableCellElement;
export function numberHead(content: Content): HTMLTableCellElement;

export function keepingFocus(redraw: () => void): void;
export const address: {
  get(name: string): string | null;
  set(changes: Record<string, string | number | null>, replace?: boolean): void;
  clear(): void;
};
export function start(title: () => string, build: () => Content, update: () => void): void;
