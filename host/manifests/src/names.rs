//! Kubernetes' rules for names.

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{what} has up to 63 lower-case letters, digits and inner dashes")]
pub struct InvalidName {
    what: &'static str,
}

/// Whether `text` is an RFC 1123 label, as a namespace's name and each part of an object's name
/// must be.
pub fn is_dns_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty()
        && text.bytes().all(is_allowed)
        && !text.starts_with('-')
        && !text.ends_with('-')
}

/// Checks a namespace's name. It becomes part of a URL, so it must hold no other character.
pub fn namespace_name(text: &str) -> Result<String, InvalidName> {
    label("a namespace's name", text)
}

/// `text`, if it is an RFC 1123 label of up to 63 characters. The error calls it `what`.
pub fn label(what: &'static str, text: &str) -> Result<String, InvalidName> {
    if is_dns_label(text) && text.len() <= 63 {
        Ok(text.into())
    } else {
        Err(InvalidName { what })
    }
}
