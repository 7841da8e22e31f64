//! [`ConfirmationCard`], the public view of a card that has been translated for its reader.

use std::fmt;

use super::card::RenderedCard;

/// What a user must see before they confirm or approve a call, in that user's language.
///
/// The action describes it with a [`Card`](crate::Card). `Display` writes all of it except the
/// labels of the buttons, as lines of plain text:
///
/// ```text
/// Delete this task?
/// Title: Write the report
/// ```
///
/// Every part is plain text with no control characters, apart from the line breaks in
/// [`text`](Self::text). The parts can hold what users or the model wrote, so escape them if your
/// surface renders markup.
#[derive(Clone, Debug)]
pub struct ConfirmationCard(pub(crate) RenderedCard);

impl ConfirmationCard {
    /// Returns the question at the top of the card, such as "Delete this task?".
    pub fn title(&self) -> &str {
        &self.0.title
    }

    /// Returns the label and the value of each row, in order.
    pub fn rows(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.summary.iter().map(|row| (row.label.as_str(), row.value.as_str()))
    }

    /// Returns the card's long text, such as the body of an email.
    pub fn text(&self) -> Option<&str> {
        self.0.text.as_deref()
    }

    /// Returns the items that a batch acts on. Most cards have none.
    pub fn list(&self) -> &[String] {
        &self.0.list
    }

    /// Returns the label for the button that confirms the call.
    pub fn confirm_label(&self) -> &str {
        &self.0.labels.approve
    }

    /// Returns the label for the button that declines the call.
    pub fn decline_label(&self) -> &str {
        &self.0.labels.decline
    }
}

impl fmt::Display for ConfirmationCard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.title())?;
        for (label, value) in self.rows() {
            write!(f, "\n{label}: {value}")?;
        }
        for item in self.list() {
            write!(f, "\n- {item}")?;
        }
        // Each line is quoted, so that text which a model wrote cannot pass for a row.
        for line in self.text().into_iter().flat_map(str::lines) {
            write!(f, "\n> {line}")?;
        }
        Ok(())
    }
}
