// The tag's own words. Each sentence is looked up by its English, and `{}` in it stands for a name.

const ownWords = {}; // the publisher's

// Gives a function that puts a sentence in the slot's language. A translation that is slow leaves it in English.
const wordsFor = async (slot) => {
  const language = slot.closest("[lang]")?.lang.toLowerCase().split("-")[0];
  const table = LANGUAGES.includes(language) && await loadModule(language);
  return (text, name) => (ownWords[text] || table?.[text] || text).replace("{}", () => name);
};
