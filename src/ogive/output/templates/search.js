// What the filter of the item table finds.

// "Item.032" has the words item and 32, and "3PL" is one word.
const words = (text) => (text.toLowerCase().match(/\p{N}+\p{L}*|[\p{L}\p{M}]+/gu) ?? []).map((word) => word.replace(/^0+(?=\d)/, ""));
const isNumber = (word) => /^\p{N}+$/u.test(word);
// So that "drifted" finds "drifting", and "anchors" finds "anchor".
const stem = (word) => word.replace(/^(\p{L}{4,}?)(ed|ing|s)$/u, "$1");

// The words must follow each other. A number is matched whole, though Q1 finds Q1a.
function holds(text, phrase) {
  const found = words(text);
  const fits = (word, other = "") => !isNumber(word) ? other.startsWith(stem(word))
    : word === (phrase.length > 1 ? other.replace(/\p{L}+$/u, "") : other);
  return found.some((_, start) => phrase.every((word, k) => fits(word, found[start + k])));
}

const termsOf = (text) => text.split(/\s+/).map(words).filter((term, _, all) => term.length && (`${term}` !== "item" || all.length === 1));

// The groups or sittings that the text names, as a whole or by one of its words.
function groupsNamed(text, names) {
  const whole = words(text), terms = termsOf(text).filter((term) => !term.every(isNumber)).map(String);
  const exact = names.filter((name) => [`${whole}`, ...terms].includes(`${words(name)}`));
  return !whole.length ? [] : exact.length ? exact : names.filter((name) => holds(name, whole));
}

// Each source gives a row's texts, and the rows that an earlier one finds come first. The text is
// taken as a phrase; failing that as separate words; and failing that as any part of a name.
function search(text, rows, names, sources) {
  const phrase = words(text), terms = termsOf(text);
  const finds = (wanted) => !wanted[0]?.length ? [] : sources.flatMap((_, last) => rows.filter((row) => {
    const texts = sources.slice(wanted.length > 1 ? 0 : last, last + 1).flatMap((source) => source(row));
    return wanted.every((term) => texts.some((each) => holds(each, term)));
  }));
  const found = new Set([...rows.filter((row) => names[row].toLowerCase() === text), ...finds([phrase])]);
  if (found.size) return [...found];
  const apart = [...new Set(finds(terms))];
  return apart.length ? apart : rows.filter((row) => names[row].toLowerCase().includes(text));
}
