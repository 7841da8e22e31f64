//! `#[enact::action]`, which turns a function into an input struct and an `impl Action`.

mod function;
mod hooks;
mod input;

use heck::ToUpperCamelCase;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Ident, LitStr};

use self::function::{Function, Signature};
use self::hooks::Hooks;
use self::input::Input;
use crate::setting::Setting;

/// Expands the attribute. `settings` is the text between its parentheses.
pub(crate) fn expand(settings: TokenStream, item: TokenStream) -> TokenStream {
    let function: Function = match syn::parse2(item.clone()) {
        Ok(function) => function,
        Err(error) => {
            let message = "`#[enact::action]` goes on an `async fn`";
            return TokenStream::from_iter([
                syn::Error::new(error.span(), message).into_compile_error(),
                item,
            ]);
        }
    };

    // After an error, the output still contains the body, so that an editor can complete code in it.
    let parts = function.signature().and_then(|signature| Ok((Input::of(&signature)?, signature)));
    let (input, signature) = match parts {
        Ok(parts) => parts,
        Err(error) => {
            return TokenStream::from_iter([error.into_compile_error(), function.as_plain()]);
        }
    };

    let all_settings = [settings].into_iter().chain(function.further_settings());
    let (settings, error) = match Settings::parse(all_settings, signature.name) {
        Ok(settings) => (settings, None),
        Err(error) => (Settings::default(), Some(error.into_compile_error())),
    };

    let action = generate(&function, &signature, &input, &settings);
    quote!(#error #action)
}

/// The settings of one action.
#[derive(Default)]
struct Settings {
    hooks: Hooks,
    /// The statements that call methods of `Declare`.
    declarations: Vec<TokenStream>,
}

impl Settings {
    /// Parses the contents of each `#[enact::action(…)]` on the function `name`.
    fn parse(lists: impl Iterator<Item = TokenStream>, name: &Ident) -> syn::Result<Self> {
        let mut settings = Self::default();
        for list in lists {
            for setting in Setting::parse_list(list)? {
                if setting.name == "authorizes_input" {
                    let message = "write `authorize_input = my_function`, which also declares this";
                    return Err(setting.error(message));
                }
                if !settings.hooks.add(&setting)? {
                    settings
                        .declarations
                        .push(declaration(setting.name.span(), setting.to_method_call()));
                }
            }
        }

        if !settings.hooks.has("authorize") {
            let message = format!(
                "the action `{name}` does not say who may run it. Add `authorize = …` to \
                 `#[enact::action]`, with a function that takes the context and returns `Result<()>`"
            );
            return Err(syn::Error::new(name.span(), message));
        }
        if settings.hooks.has("authorize_input") {
            settings.declarations.push(declaration(name.span(), quote!(.authorizes_input())));
        }
        Ok(settings)
    }
}

/// Returns a statement that applies a method call to the `Declare` value. The call's receiver has the
/// span `place`, so that an error in the call points at the setting and not at the first attribute.
fn declaration(place: Span, method_call: TokenStream) -> TokenStream {
    let declare = Ident::new("action", Span::mixed_site());
    let receiver = Ident::new("enact_declare", place);

    quote!(let #declare = { let #receiver = #declare; #receiver #method_call };)
}

/// Generates the input struct and its `impl Action`.
fn generate(
    function: &Function,
    signature: &Signature<'_>,
    input: &Input<'_>,
    settings: &Settings,
) -> TokenStream {
    let Signature { name, app, effect, output, .. } = signature;
    let span = name.span();

    let words = name.unraw().to_string();
    let type_name = Ident::new(&words.to_upper_camel_case(), span);
    let action_name = LitStr::new(&words.replace('_', "-"), span);

    let action_type = input.action_type(&type_name);
    let definition = input.definition(function, &type_name);
    let description = input.description(function);
    let declarations = &settings.declarations;
    let hooks = settings.hooks.to_methods(app);

    let handler = handler(function, signature, input);
    let declare = Ident::new("action", Span::mixed_site());
    let header = quote_spanned!(span=> impl ::enact::Action<#app> for #action_type);

    quote! {
        #definition

        #header {
            type Effect = #effect;
            type Output = #output;

            fn declare(#declare: ::enact::Declare<#app, Self>) -> ::enact::Declare<#app, Self> {
                let #declare = #declare.name(#action_name) #description;
                #(#declarations)*
                #declare
            }

            #hooks

            #handler
        }
    }
}

/// Generates `handle`, which contains the app's function and calls it with the input's fields.
///
/// The function keeps its name, its parameters and its body, so an attribute such as
/// `#[tracing::instrument]` sees what the app wrote.
fn handler(function: &Function, signature: &Signature<'_>, input: &Input<'_>) -> TokenStream {
    let Signature { name, context, returns, .. } = signature;
    let body = &function.body;

    let attributes = function.handler_attributes();
    let keywords = quote_spanned!(name.span()=> async fn);
    let context_type = &context.ty;
    let parameters = input.parameters();

    let cx = Ident::new("cx", Span::mixed_site());
    let arguments = input.arguments();
    let call = quote_spanned!(name.span()=> #name(#cx, #(#arguments),*));

    quote! {
        fn handle(self, #cx: #context_type) -> impl ::core::future::Future<Output = #returns> + ::core::marker::Send {
            #[allow(clippy::too_many_arguments)]
            #(#attributes)*
            #keywords #name(#context, #(#parameters),*) -> #returns #body

            #call
        }
    }
}
