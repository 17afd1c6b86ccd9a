// A module's wording, in the page's language.

/**
 * Returns a function that gives a message of `wording`, with each `{name}` filled in.
 * @template {string} Key
 * @param {Record<Key, {ko: string, en: string}>} wording
 * @returns {(key: Key, values?: Record<string, string | number>) => string}
 */
export function translator(wording) {
  return (key, values = {}) => {
    const message = wording[key][document.documentElement.lang === "en" ? "en" : "ko"];
    return message.replace(/\{(\w+)\}/g, (_, name) => `${values[name]}`);
  };
}
