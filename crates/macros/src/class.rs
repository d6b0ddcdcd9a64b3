//! `#[derive(UserData)]`: a type's name and fields as a class.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Data, DeriveInput, Error, Field, Member, Result};

use crate::attributes::Options;
use crate::{at, trace};

/// The calls on the class's builder that show a field to scripts.
fn accessors(field: &Field, member: &Member) -> Result<TokenStream> {
    let options = Options::parse(&field.attrs, &["get", "set"])?;
    let (ty, text) = (&field.ty, &options.text);
    let name = field.ident.as_ref().map_or(options.name_or(""), |ident| options.name_of(ident));
    if name.is_empty() && (options.has("get") || options.has("set")) {
        return Err(Error::new_spanned(field, "this field needs a name: `#[lua(name = \"..\")]`"));
    }
    let get = options.has("get").then(|| {
        quote_spanned! {at(ty)=>
            .field(#name, |this: &Self| <#ty as ::core::clone::Clone>::clone(&this.#member))
            .document(#name, &[], #text)
        }
    });
    let set = options.has("set").then(|| {
        quote_spanned! {at(ty)=>
            .setter(#name, |_, this: &mut Self, value: #ty| {
                this.#member = value;
                ::core::result::Result::Ok(())
            })
        }
    });
    Ok(quote!(#get #set))
}

pub(crate) fn user_data(input: &DeriveInput) -> Result<TokenStream> {
    let options = Options::parse(&input.attrs, &[])?;
    let fields = match &input.data {
        Data::Struct(data) => (data.fields.iter().zip(data.fields.members()))
            .map(|(field, member)| accessors(field, &member))
            .collect::<Result<_>>()?,
        _ => TokenStream::new(),
    };
    let (ident, name, text) = (&input.ident, options.name_of(&input.ident), &options.text);
    let (trace, holds_handles) = (trace::trace(input)?, trace::holds_handles(input)?);
    let generics = trace::generics(input);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #trace

        #[automatically_derived]
        impl #parameters ::ciranda::ClassType for #ident #arguments #bounds {
            const NAME: &'static str = #name;

            fn add_fields(class: ::ciranda::Class<'_, Self>) -> ::ciranda::Class<'_, Self> {
                let class = if #holds_handles { class.traced() } else { class };
                class.document("", &[], #text) #fields
            }
        }
    })
}
