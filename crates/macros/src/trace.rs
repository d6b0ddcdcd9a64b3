//! `#[derive(Trace)]`, which `#[derive(UserData)]` includes.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Fields, Result, parse_quote};

/// The path and the fields of the struct, or of each variant.
fn shapes(input: &DeriveInput) -> Result<Vec<(TokenStream, &Fields)>> {
    match &input.data {
        Data::Struct(data) => Ok(vec![(quote!(Self), &data.fields)]),
        Data::Enum(data) => {
            let variants = data.variants.iter().map(|variant| (&variant.ident, &variant.fields));
            Ok(variants.map(|(ident, fields)| (quote!(Self::#ident), fields)).collect())
        }
        Data::Union(_) => Err(Error::new_spanned(&input.ident, "a union cannot be traced")),
    }
}

/// An expression for whether any field may hold a handle. `Trace::HOLDS_HANDLES` cannot be this,
/// since a type may contain itself.
pub(crate) fn holds_handles(input: &DeriveInput) -> Result<TokenStream> {
    let types = shapes(input)?.into_iter().flat_map(|(_, fields)| fields).map(|field| &field.ty);
    Ok(quote!({
        #[allow(unused_imports)]
        use ::ciranda::__macros::Untraced as _;
        false #(| ::ciranda::__macros::Field::<#types>::HOLDS_HANDLES)*
    }))
}

/// The type's generics, where each parameter can be traced.
pub(crate) fn generics(input: &DeriveInput) -> syn::Generics {
    let mut generics = input.generics.clone();
    generics.type_params_mut().for_each(|it| it.bounds.push(parse_quote!(::ciranda::Trace)));
    generics
}

pub(crate) fn trace(input: &DeriveInput) -> Result<TokenStream> {
    let arms = shapes(input)?.into_iter().map(|(path, fields)| {
        let (members, types) = (fields.members(), fields.iter().map(|field| &field.ty));
        let bindings: Vec<_> = (0..fields.len()).map(|n| format_ident!("field_{n}")).collect();
        quote!(#path { #(#members: ref mut #bindings),* } => {
            #(::ciranda::__macros::Field::<#types>::trace(#bindings, tracer);)*
        })
    });
    let (ident, generics) = (&input.ident, generics(input));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::ciranda::Trace for #ident #arguments #bounds {
            #[allow(unused_imports, unused_variables)]
            fn trace(&mut self, tracer: &mut ::ciranda::Tracer) {
                use ::ciranda::__macros::Untraced as _;
                match *self { #(#arms)* }
            }
        }
    })
}
