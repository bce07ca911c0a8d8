//! What the text formats share.

/// The end of a message that suggests the known word most like this one, or nothing if none is.
pub fn did_you_mean(word: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&word, other);
    let scored = known.into_iter().map(|other| (likeness(other.as_ref()), other));
    let best = scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0));
    best.map_or_else(String::new, |(_, best)| format!("; did you mean `{}`?", best.as_ref()))
}

/// The text without the byte-order mark that some editors put first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
