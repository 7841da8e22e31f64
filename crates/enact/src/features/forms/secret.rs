//! Detects text that suggests a secret, such as a password. A form must never ask for a secret.

use crate::base::error::violation::FieldError;
use crate::base::text::key_pattern::normalize_key;

/// Phrases that suggest a secret anywhere in a text, however the text is split into words.
const PHRASES: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "signingkey",
    "onetimecode",
    "verificationcode",
    "securitycode",
    "recoverycode",
    "backupcode",
    "accesscode",
    "authcode",
    "authenticationcode",
    "cardnum",
    "cardno",
    "ccnum",
    "ccno",
    "cvv",
    "otpcode",
    "smscode",
    "userpin",
    "ibannum",
    "ibancode",
    "creditcard",
    "debitcard",
    "accountnumber",
    "socialsecurity",
    "seedphrase",
    "pincode",
    "twofactor",
    "authenticator",
    "authorizationcode",
    "logincode",
    "sshkey",
    "encryptionkey",
    "recoverykey",
    "licensekey",
    "mnemonic",
];

/// Terms that suggest a secret only as whole words. For example, `shipping` contains `pin`.
const WORDS: &[&str] =
    &["pin", "otp", "totp", "mfa", "2fa", "cvc", "csc", "iban", "ssn", "pwd", "pw", "jwt", "luhn"];

/// Returns whether the name or the message of a failed rule suggests that the rule checks a secret.
pub(super) fn is_checked_by(field_error: &FieldError) -> bool {
    is_suggested_by(&field_error.rule) || is_suggested_by(&field_error.sentence.text)
}

/// Returns whether `text` contains a word or a phrase that suggests a secret.
pub(super) fn is_suggested_by(text: &str) -> bool {
    let snake_case = normalize_key(text);
    let lower = text.to_lowercase();
    let joined = snake_case.replace('_', "");

    // Converting to snake case breaks up `2FA` and `PINs`, so the text is also split at punctuation
    // and spaces alone.
    let mut words = snake_case.split('_').chain(lower.split(|c: char| !c.is_alphanumeric()));

    PHRASES.iter().any(|phrase| joined.contains(phrase))
        || words.any(|word| {
            WORDS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit() || c == 's'))
        })
}
