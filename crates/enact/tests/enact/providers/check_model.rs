//! Tests the `check-model` command.

use super::*;

fn weather(cities: &[&str]) -> Said {
    let call =
        |city: &&str| (Some("aB3dE5gH7"), "get-weather", json!({ "city": city }).to_string());
    Said { reasoning: Some("Hm."), calls: cities.iter().map(call).collect(), ..Said::default() }
}

#[tokio::test]
async fn a_provider_that_works_passes_every_check_and_no_action_runs() {
    for api in Api::ALL {
        let mocked = start_mocked(api).await;
        mocked.mock.says(&saying("Hello.")).says(&weather(&["Paris"]));
        mocked.mock.says(&weather(&["Lima", "Oslo"])).says(&saying("It is 37 degrees in both."));
        mocked.mock.says(&saying("Hello."));

        let output = mocked.desk.shell("check-model").await;
        let passed = output.stdout.lines().filter(|line| line.starts_with("ok")).count();
        assert_eq!((output.code, passed), (0, 5), "{api:?} {output:?}");
        assert!(!mocked.mock.last_body().to_string().contains("add-note"));
        assert!(mocked.desk.take_events().is_empty());
    }
}

#[tokio::test]
async fn a_wrong_key_and_a_weak_model_are_each_named() {
    let mocked = start_mocked(Api::ChatCompletions).await;
    mocked.mock.fails_with(401, json!({ "error": { "message": "Bad key \u{1b}[2J" } }));
    let output = mocked.desk.shell("check-model helper").await;
    assert_eq!((output.code, output.stdout.lines().count()), (1, 1));
    assert!(output.stdout.contains("Bad key") && !output.stdout.contains('\u{1b}'), "{output:?}");

    mocked.mock.says(&saying("Hello.")).says(&weather(&["Paris"])).says(&weather(&["Oslo"]));
    mocked.mock.says(&saying("It is 37 degrees.")).says(&saying("Hello."));
    let output = mocked.desk.shell("check-model").await;
    let failed: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("FAILED")).collect();
    assert_eq!((output.code, failed.len()), (1, 1), "{output:?}");
    assert!(failed[0].contains("two calls at once") && failed[0].contains("the request worked"));

    let output = mocked.desk.shell("check-model typo").await;
    assert_eq!((output.code, output.stderr.trim()), (2, "Name one of this app's agents: helper."));
}
