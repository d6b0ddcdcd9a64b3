//! Reads `#[lua(..)]` and doc comments.

use syn::ext::IdentExt;
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, Result};

/// What the attributes of one item say.
#[derive(Default)]
pub(crate) struct Options {
    name: Option<String>,
    flags: Vec<&'static str>,
    /// The doc comment.
    pub text: String,
}

impl Options {
    /// Accepts `name = ".."` and any of `flags`.
    pub(crate) fn parse(attributes: &[Attribute], flags: &[&'static str]) -> Result<Self> {
        let mut options = Self::default();
        for attribute in attributes {
            if let Some(comment) = doc_comment(attribute) {
                for line in comment.lines() {
                    options.text.extend([line.strip_prefix(' ').unwrap_or(line), "\n"]);
                }
            } else if attribute.path().is_ident("lua") {
                attribute.parse_nested_meta(|meta| {
                    match flags.iter().find(|flag| meta.path.is_ident(flag)) {
                        Some(flag) => options.flags.push(flag),
                        None if meta.path.is_ident("name") => {
                            options.name = Some(meta.value()?.parse::<LitStr>()?.value());
                        }
                        None => return Err(Error::new_spanned(&meta.path, expected(flags))),
                    }
                    Ok(())
                })?;
            }
        }
        options.text.truncate(options.text.trim_end().len());
        Ok(options)
    }

    pub(crate) fn has(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }

    /// The name that scripts see, where `default` is what it would be without the option.
    pub(crate) fn name_or(&self, default: &str) -> String {
        self.name.as_deref().unwrap_or(default).into()
    }

    /// The name that scripts see for the item `ident`.
    pub(crate) fn name_of(&self, ident: &Ident) -> String {
        self.name_or(&ident.unraw().to_string())
    }
}

fn doc_comment(attribute: &Attribute) -> Option<String> {
    let Meta::NameValue(pair) = &attribute.meta else { return None };
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return None };
    pair.path.is_ident("doc").then(|| text.value())
}

fn expected(flags: &[&str]) -> String {
    let flags: String = flags.iter().map(|flag| format!(", `{flag}`")).collect();
    format!("unknown option; here `lua` takes `name = \"..\"`{flags}")
}
