//! Whole numbers as people write them in options and files.

/// What `K`, `M` and `G` multiply by. `Ki`, `Mi` and `Gi` are binary on either scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// For the parts of a machine: `4K` is 4,096, and a size may end in `B`.
    Binary,
    /// For cycles and operators: `4K` is 4,000.
    Decimal,
}

/// Reads `16384`, `16_384`, `16,384`, `0x4000`, `1.5e6`, `16K` or `16 KiB`, in any letter case.
/// The result is exact, so a text with a fraction left over is no number.
pub fn parse_number(text: &str, scale: Scale) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(&text)),
    };
    if let Some(hex) = text.strip_prefix("0x") {
        return Some(sign * digits(hex, 16)?);
    }
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = unit(&text[number.len()..], scale)?;
    let (mantissa, exponent) =
        number.trim_end().split_once('e').unwrap_or((number.trim_end(), "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let value = digits(&(ungrouped(whole)? + fraction), 10)?.checked_mul(sign * unit)?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let power = 10i128.checked_pow(exponent.unsigned_abs())?;
    match exponent {
        0.. => value.checked_mul(power),
        _ => (value % power == 0).then_some(value / power),
    }
}

fn digits(text: &str, radix: u32) -> Option<i128> {
    i128::from_str_radix(text, radix).ok().filter(|_| !text.starts_with(['+', '-']))
}

/// A comma only parts thousands, since `1,5` means one and a half to many.
fn ungrouped(text: &str) -> Option<String> {
    let mut groups = text.split(',');
    let first = groups.next()?;
    let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
    groups.all(|group| leads && group.len() == 3).then(|| text.replace(',', ""))
}

fn unit(suffix: &str, scale: Scale) -> Option<i128> {
    let prefix = suffix.strip_suffix('b').filter(|_| scale == Scale::Binary).unwrap_or(suffix);
    let power =
        ["", "k", "m", "g", "t", "ki", "mi", "gi", "ti"].iter().position(|&p| p == prefix)?;
    Some(match (power as u32, scale) {
        (power @ 5.., _) => 1024i128.pow(power - 4),
        (power, Scale::Binary) => 1024i128.pow(power),
        (power, Scale::Decimal) => 1000i128.pow(power),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_number() {
        let spellings =
            ["32768", "32_768", "32,768", "0x8000", "32K", "32kb", "32 KiB", "3.2768e4"];
        for text in spellings.into_iter().chain(["32768B", "+32768", "32768.0", "0.03125M"]) {
            assert_eq!(parse_number(text, Scale::Binary), Some(32768), "{text}");
        }
        assert_eq!(parse_number("-1.5k", Scale::Decimal), Some(-1500));
        assert_eq!(parse_number("2Mi", Scale::Decimal), Some(2 << 20));
        assert_eq!(parse_number("9007199254740993", Scale::Decimal), Some((1 << 53) + 1));
    }

    #[test]
    fn what_is_not_one_whole_number_is_refused() {
        let texts =
            ["", "k", "1,5", "0,500", "1.5", "1e-1", "1e99", "--1", "0x-1", "1e", "inf", "4 4"];
        for text in texts.into_iter().chain(["1KB", "1.0.0", "1e-2147483648"]) {
            assert_eq!(parse_number(text, Scale::Decimal), None, "{text}");
        }
    }
}
