//! Whether words suggest a secret, which a form must never ask for.

use crate::base::error::violation::FieldError;
use crate::base::text::key_pattern::words_of;

/// Found anywhere in the text, however it is split into words.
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

/// Found only as whole words, since `shipping` has `pin` in it.
const WORDS: &[&str] =
    &["pin", "otp", "totp", "mfa", "2fa", "cvc", "csc", "iban", "ssn", "pwd", "pw", "jwt", "luhn"];

/// Whether the name or the message of a broken rule says that it checks a secret.
pub(super) fn is_checked_by(field_error: &FieldError) -> bool {
    is_suggested_by(&field_error.rule) || is_suggested_by(&field_error.sentence.text)
}

pub(super) fn is_suggested_by(text: &str) -> bool {
    let (split, lower) = (words_of(text), text.to_lowercase());
    let joined = split.replace('_', "");
    // Snake case splits `2FA` and `PINs`, which a plain split keeps whole.
    let mut words = split.split('_').chain(lower.split(|c: char| !c.is_alphanumeric()));
    PHRASES.iter().any(|phrase| joined.contains(phrase))
        || words.any(|word| {
            WORDS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit() || c == 's'))
        })
}
