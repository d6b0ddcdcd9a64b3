//! The derives and attributes of Ciranda. The crate `ciranda` re-exports and documents them.

#![forbid(unsafe_code)]
#![expect(missing_docs, reason = "each is documented where `ciranda` re-exports it")]

mod attributes;
mod class;
mod conversions;
mod methods;
mod trace;

use proc_macro::TokenStream;
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{DeriveInput, ItemImpl, parse_macro_input};

/// A span at which errors point to `tokens`, while variables stay the macro's own.
fn at(tokens: &impl Spanned) -> Span {
    Span::call_site().located_at(tokens.span())
}

fn derive(
    input: TokenStream,
    expand: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(&input).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_derive(FromLua, attributes(lua))]
pub fn from_lua(input: TokenStream) -> TokenStream {
    derive(input, conversions::from_lua)
}

#[proc_macro_derive(IntoLua, attributes(lua))]
pub fn into_lua(input: TokenStream) -> TokenStream {
    derive(input, conversions::into_lua)
}

#[proc_macro_derive(Trace)]
pub fn trace(input: TokenStream) -> TokenStream {
    derive(input, trace::trace)
}

#[proc_macro_derive(UserData, attributes(lua))]
pub fn user_data(input: TokenStream) -> TokenStream {
    derive(input, class::user_data)
}

#[proc_macro_attribute]
pub fn methods(options: TokenStream, item: TokenStream) -> TokenStream {
    methods::expand(options.into(), parse_macro_input!(item as ItemImpl)).into()
}
