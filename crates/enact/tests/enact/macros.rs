//! Macros that define a test action for whichever `Desk` type is in scope.

/// Implements `Action<Desk>` for an action that everyone in a team may run.
#[macro_export]
macro_rules! open_action {
    ($action:ty: $effect:ty => $output:ty, |$declare:ident| $declared:expr, $($item:item)*) => {
        impl enact::Action<Desk> for $action {
            type Effect = $effect;
            type Output = $output;

            fn declare($declare: enact::Declare<Desk, Self>) -> enact::Declare<Desk, Self> {
                $declared
            }

            async fn authorize(_: &enact::Cx<Desk>) -> enact::Result<()> {
                Ok(())
            }

            $($item)*
        }
    };
}

/// Defines a dataset with this definition, which every member of a team may query.
#[macro_export]
macro_rules! open_dataset {
    ($name:ident, |$declare:ident| $declared:expr, $outline:expr) => {
        pub struct $name;

        impl enact::dataset::Dataset<Desk> for $name {
            fn outline() -> enact::dataset::Outline<Desk> {
                $outline
            }

            fn declare(
                $declare: enact::Declare<Desk, enact::dataset::Question<Desk, Self>>,
            ) -> enact::Declare<Desk, enact::dataset::Question<Desk, Self>> {
                $declared
            }

            async fn authorize(_: &enact::Cx<Desk>) -> enact::Result<()> {
                Ok(())
            }
        }
    };
}

/// Creates an action with this effect and this handler. The handler can run only once.
#[macro_export]
macro_rules! action {
    ($effect:ty, |$cx:ident| { $($body:tt)* }) => {
        Scripted::<$effect>::new(Box::new(move |$cx| Box::pin(async move { $($body)* Ok(()) })))
    };
}

/// Defines an action type that runs a handler from `action!`, but has its own declaration.
#[macro_export]
macro_rules! scripted_action {
    ($name:ident: $effect:ty, |$declare:ident| $declared:expr) => {
        /// Run what a test has written.
        #[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub Scripted<$effect>);

        $crate::open_action! {
            $name: $effect => (), |$declare| $declared,
            async fn handle(self, cx: &enact::Cx<Desk, $effect>) -> enact::Result<()> {
                enact::Action::<Desk>::handle(self.0, cx).await
            }
        }
    };
}
