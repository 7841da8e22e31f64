//! The settings that supply a method of `Action`, such as `authorize = viewer`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Type};

use crate::setting::Setting;

/// The methods of `Action` that a setting can supply.
const METHODS: [&str; 7] =
    ["available", "authorize", "normalize", "rules", "authorize_input", "sentence", "link"];

/// The name of each supplied method, with the app's function or closure.
#[derive(Default)]
pub(super) struct Hooks(Vec<(Ident, Expr)>);

impl Hooks {
    /// Adds `setting` if it supplies a method, and returns whether it does.
    pub(super) fn add(&mut self, setting: &Setting) -> syn::Result<bool> {
        let name = setting.name.to_string();
        if !METHODS.contains(&name.as_str()) {
            return Ok(false);
        }
        if self.has(&name) {
            return Err(setting.error(&format!(
                "`{name}` is given twice. Write one function that does the work of both"
            )));
        }

        self.0.push((setting.name.clone(), setting.value("my_function")?.clone()));
        Ok(true)
    }

    pub(super) fn has(&self, method: &str) -> bool {
        self.0.iter().any(|(name, _)| name == method)
    }

    /// Returns the methods for the `impl Action`.
    pub(super) fn to_methods(&self, app: &Type) -> TokenStream {
        let mut methods: TokenStream =
            self.0.iter().map(|(name, hook)| to_method(name, hook, app)).collect();

        // The macro has already reported the missing setting, so this only avoids a second error.
        if !self.has("authorize") {
            methods.extend(quote! {
                async fn authorize(_: &::enact::Cx<#app>) -> ::enact::Result<()> {
                    ::enact::allow_if(false)
                }
            });
        }
        methods
    }
}

/// Returns the method `name`, which passes its arguments on to `hook`.
fn to_method(name: &Ident, hook: &Expr, app: &Type) -> TokenStream {
    let [cx, value] = ["cx", "value"].map(|name| Ident::new(name, Span::mixed_site()));
    let context = quote!(#cx: &::enact::Cx<#app>);

    let call_with_context = || call(hook, &[quote!(#cx)]);
    let call_with_input = || call(hook, &[quote!(self), quote!(#cx)]);
    let call_with_output = || call(hook, &[quote!(#value), quote!(#cx)]);

    // The app's function may be async or not.
    let asynchronous = |parameters: TokenStream, output: TokenStream, call: TokenStream| {
        let result =
            quote_spanned!(name.span()=> ::enact::__private::finish::<#output, _, _>(#call).await);
        quote!(async fn #name(#parameters) -> ::enact::Result<#output> { #result })
    };
    let from_output = |output: TokenStream| {
        let call = call_with_output();
        quote!(fn #name(#value: &Self::Output, #context) -> ::core::option::Option<#output> { #call })
    };

    match name.to_string().as_str() {
        "available" => asynchronous(context.clone(), quote!(bool), call_with_context()),
        "authorize" => asynchronous(context.clone(), quote!(()), call_with_context()),
        "authorize_input" => asynchronous(quote!(&self, #context), quote!(()), call_with_input()),
        "rules" => asynchronous(
            quote!(&self, #context),
            quote!(::std::vec::Vec<::enact::Rule>),
            call_with_input(),
        ),
        "sentence" => from_output(quote!(::enact::Sentence)),
        "link" => from_output(quote!(::std::string::String)),
        _ => {
            let object =
                quote!(::enact::serde_json::Map<::std::string::String, ::enact::serde_json::Value>);
            let call = call(hook, &[quote!(#value)]);
            quote!(fn #name(#value: &mut #object) { #call })
        }
    }
}

/// Returns an expression that calls `hook`.
///
/// A closure is replaced by its body. The compiler then knows the types of the closure's parameters
/// without annotations, which it would not in a closure that is called where it is written.
fn call(hook: &Expr, arguments: &[TokenStream]) -> TokenStream {
    // An expression that a `macro_rules!` macro has passed in is inside an invisible group.
    if let Expr::Group(group) = hook {
        return call(&group.expr, arguments);
    }
    let Expr::Closure(closure) = hook else {
        return quote_spanned!(hook.span()=> #hook(#(#arguments),*));
    };

    if closure.inputs.len() != arguments.len() {
        let message = match arguments.len() {
            1 => "this closure must take one argument",
            _ => "this closure must take two arguments, of which the second is the context",
        };
        return syn::Error::new_spanned(closure, message).into_compile_error();
    }

    let patterns = closure.inputs.iter();
    let body = match &*closure.body {
        Expr::Block(body) if body.label.is_none() => {
            body.block.stmts.iter().map(ToTokens::to_token_stream).collect()
        }
        body => body.to_token_stream(),
    };
    quote_spanned!(closure.body.span()=> { #(let #patterns = #arguments;)* #body })
}
