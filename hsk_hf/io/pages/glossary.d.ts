// The types of glossary.js, for the modules that import from it.

/** Returns what a relation, a phrase type or a tag means, or "" for a term of the user's own. */
export function meaningOf(term: string): string;
export function glossaryOf(terms: Iterable<string>): string[][];
