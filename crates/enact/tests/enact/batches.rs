//! Tests actions on many records: the list on the confirmation card, and the link that the page
//! follows afterwards.

use enact::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::assistant::*;
use crate::desk::*;
use crate::open_action;

/// Close every note of the team's.
#[derive(Deserialize, JsonSchema)]
struct CloseAll;

open_action! {
    CloseAll: Destructive => (), |action| action.toolset("default").follow_link(),
    async fn handle(self, cx: &Cx<Desk, Destructive>) -> Result<()> {
        cx.app().log("ran close");
        Ok(())
    }

    fn link(_: &(), _: &Cx<Desk>) -> Option<String> {
        Some("/closed".to_owned())
    }
}

impl Confirm<Desk> for CloseAll {
    async fn card(&self, cx: &Cx<Desk>) -> Result<Card> {
        let notes = sqlx::query_scalar::<_, String>("select words from notes order by words");
        Ok(Card::new("Close these?").list(notes.fetch_all(cx.db()).await?))
    }
}

async fn closing() -> Assisted {
    assisted_with(|it| it, |it| it, |builder| builder.add::<CloseAll>()).await
}

#[tokio::test]
async fn a_cards_list_is_plain_text_and_part_of_what_is_confirmed() {
    let desk = closing().await;
    desk.execute("insert into notes values (1, 'a'), (1, 'b\u{202e}c')").await;
    let asked = desk.asked_to("close-all", json!({})).await;
    assert_eq!(asked.data("approval")[0]["list"], json!(["a", "b c"]));
    desk.execute("insert into notes values (1, 'unseen')").await;
    desk.model.says("It has changed.");
    let answered = desk.tab(EDITOR).approve(&asked.id()).await.parts();
    assert_eq!((answered.text().as_str(), desk.ran().len()), ("It has changed.", 0));
}

#[tokio::test]
async fn the_page_is_told_to_follow_a_link_only_if_its_action_asks() {
    let desk = closing().await;
    let id = desk.asked_to("close-all", json!({})).await.id();
    desk.model.calls("add-note", json!({ "words": "/note" })).says("There.");
    let rows = desk.tab(EDITOR).approve(&id).await.parts().data("action");
    let links = rows.iter().filter_map(|row| Some((row["link"].as_str()?, row["follow"] == true)));
    assert_eq!(links.collect::<Vec<_>>(), [("/closed", true), ("/note", false)]);
}
