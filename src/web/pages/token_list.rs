use askama::Template;
use strum::VariantArray;

use super::frame::Frame;
use super::pager::Pager;
use crate::access::tokens::{self, LONGEST_OWN_DAYS, NewToken, Token, TokenRequest};
use crate::model::error::{Error, Result};
use crate::model::listing::{Page, Paging, cell};
use crate::model::role::TokenScope;
use crate::web::form::Form;
use crate::web::reply::Reply;
use crate::web::request::Request;

#[derive(Template)]
#[template(path = "token_list.html")]
struct TokenList<'a> {
    frame: Frame<'a>,
    tokens: Vec<Token>,
    pager: Pager,
    known: String,
    new: Option<NewToken>,
    sent: &'a Form,
    problem: Option<&'a Error>,
}

pub fn list(request: &Request, paging: &Paging) -> Result<Page<Token>> {
    paging.slice(tokens::list(&request.context)?)
}

pub fn show(request: &Request) -> Result<Reply> {
    form(request, None, &Form::default(), None)
}

pub fn submit(request: &Request) -> Result<Reply> {
    let (context, sent) = (&request.context, request.form());
    let done = match sent.filled("revoke") {
        Some(id) => tokens::revoke(context, &id).map(|_| None),
        None if sent.has("known") && sent.get("known") != known(request)? => Err(Error::conflict(
            "the tokens have changed since this form was shown, as when it is sent twice; send it again for one more",
        )),
        None => wanted(&sent).and_then(|wanted| tokens::create(context, &wanted)).map(Some),
    };
    match done {
        Ok(None) => Ok(Reply::see_other(request.address_with(&[]))),
        Ok(new) => form(request, new, &Form::default(), None),
        Err(problem) => form(request, None, &sent, Some(&problem)),
    }
}

/// When the last token was made. The answer to the form cannot be a redirect, so a reload would make another.
fn known(request: &Request) -> Result<String> {
    Ok(cell(tokens::list(&request.context)?.iter().map(|token| token.created_at).max()))
}

/// To leave every box empty must not give every scope.
fn wanted(sent: &Form) -> Result<TokenRequest> {
    let scopes: Vec<TokenScope> = sent.all("scope").iter().filter_map(|scope| scope.parse().ok()).collect();
    if scopes.is_empty() {
        return Err(Error::invalid("choose at least one scope"));
    }
    let [user, label, environment, expires] =
        ["user", "label", "environment", "expires"].map(|field| sent.filled(field));
    Ok(TokenRequest { user, label, scopes, environments: environment.into_iter().collect(), expires })
}

fn form(request: &Request, new: Option<NewToken>, sent: &Form, problem: Option<&Error>) -> Result<Reply> {
    let (frame, (tokens, pager)) = (Frame::new(request, "Tokens")?, Pager::read(request, list)?);
    Reply::form(&TokenList { frame, tokens, pager, known: known(request)?, new, sent, problem }, problem)
}

impl TokenList<'_> {
    /// Each with what it is for, and whether it is ticked.
    fn scopes(&self) -> Vec<(TokenScope, &'static str, bool)> {
        let purpose = |scope| match scope {
            TokenScope::Read => "logs, rows and the audit log",
            TokenScope::Report => "send lineage and usage",
            TokenScope::Run => "start and stop runs, and set overrides",
            TokenScope::Edit => "change definitions",
            TokenScope::Release => "create, approve and promote releases",
            TokenScope::Custody => "holds and archives",
            TokenScope::Admin => "accounts, tokens and secrets",
        };
        let is_ticked = |scope: TokenScope| self.sent.all("scope").contains(&scope.to_string());
        TokenScope::VARIANTS.iter().map(|scope| (*scope, purpose(*scope), is_ticked(*scope))).collect()
    }

    fn longest(&self) -> String {
        match self.frame.may_manage_accounts() {
            true => "leave it empty for never".to_owned(),
            false => format!("at most {LONGEST_OWN_DAYS} days"),
        }
    }
}
