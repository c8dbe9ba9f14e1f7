//! Refreshes the token of a kubeconfig's `oidc` auth provider, and saves it there as kubectl does.
//!
//! kube can refresh a token too, but keeps the result in memory. An issuer that rotates refresh
//! tokens would then refuse the one in the file, and the user would be logged out of kubectl.

use std::{
    collections::HashMap,
    fs,
    io::Write as _,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context as _;
use base64::prelude::*;
use jiff::Timestamp;
use kube::config::AuthProviderConfig;
use reqwest::{Certificate, Client, header::CONTENT_TYPE, redirect};
use serde::Deserialize;
use serde_json::Value;

use crate::output;

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token is refreshed this early, so that it outlasts a command.
const MARGIN_SECONDS: f64 = 60.0;
const TIMEOUT: Duration = Duration::from_secs(30);

type Settings = HashMap<String, String>;

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    refresh_token: Option<String>,
}

/// Updates `provider`, and each of `files` that holds its refresh token.
pub async fn refresh_if_expired(
    provider: &mut AuthProviderConfig,
    files: &[PathBuf],
) -> anyhow::Result<()> {
    let settings = &mut provider.config;
    let is_fresh = settings.get(ID_TOKEN).and_then(|token| expiry(token))
        > Some(Timestamp::now().as_second() as f64 + MARGIN_SECONDS);
    let Some(spent) = settings.get(REFRESH_TOKEN).cloned() else {
        return Ok(());
    };
    if provider.name != "oidc" || is_fresh {
        return Ok(());
    }

    let tokens = request_tokens(settings, &spent).await?;
    let rotated = tokens.refresh_token.unwrap_or_else(|| spent.clone());
    let updates = [(ID_TOKEN, tokens.id_token), (REFRESH_TOKEN, rotated)];
    for file in files.iter().filter(|file| file.is_file()) {
        if let Err(error) = save(file, &spent, &updates) {
            let file = file.display();
            output::note(format_args!("cannot save the new token in {file}: {error}"));
        }
    }
    settings.extend(updates.map(|(key, token)| (key.into(), token)));
    Ok(())
}

/// A JWT's `exp`, in Unix seconds.
fn expiry(token: &str) -> Option<f64> {
    let claims = token.split('.').nth(1)?.trim_end_matches('=');
    let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
    serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
}

async fn request_tokens(settings: &Settings, refresh_token: &str) -> anyhow::Result<Tokens> {
    let required = |key: &str| {
        let value = settings.get(key);
        value.with_context(|| format!("its auth-provider has no {key}"))
    };
    let (client, client_id) = (client(settings)?, required("client-id")?);
    let issuer = required("idp-issuer-url")?.trim_end_matches('/');
    let discovery = client.get(format!("{issuer}/.well-known/openid-configuration"));
    let discovery: Discovery = discovery.send().await?.error_for_status()?.json().await?;

    let post = |login: &[(&str, &str)]| {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("grant_type", "refresh_token")
            .append_pair("refresh_token", refresh_token)
            .extend_pairs(login)
            .finish();
        client
            .post(&discovery.token_endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form)
    };

    // An issuer takes the client's login either in a header or in the form, and does not say which.
    let secret = settings.get("client-secret").filter(|it| !it.is_empty());
    let mut response = post(&[]).basic_auth(client_id, secret).send().await?;
    if response.status().is_client_error() {
        let mut login = vec![("client_id", client_id.as_str())];
        login.extend(secret.map(|secret| ("client_secret", secret.as_str())));
        response = post(&login).send().await?;
    }
    Ok(response.error_for_status()?.json().await?)
}

fn client(settings: &Settings) -> anyhow::Result<Client> {
    let set = |key: &str| settings.get(key).filter(|value| !value.is_empty());
    let authority = match (
        set("idp-certificate-authority-data"),
        set("idp-certificate-authority"),
    ) {
        (Some(data), _) => Some(BASE64_STANDARD.decode(data)?),
        (None, Some(path)) => Some(fs::read(path).with_context(|| format!("cannot read {path}"))?),
        (None, None) => None,
    };

    let mut builder = Client::builder()
        .redirect(redirect::Policy::none())
        .timeout(TIMEOUT);
    if let Some(pem) = authority {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
    }
    Ok(builder.build()?)
}

/// Sets `updates` on each user whose refresh token is `spent`.
fn save(file: &Path, spent: &str, updates: &[(&str, String)]) -> anyhow::Result<()> {
    let file = file.canonicalize()?;
    let bytes = fs::read(&file)?;
    // The parser's message may quote a credential.
    let parsed = serde_saphyr::from_str(&trimsail_text::decode(&bytes)).ok();
    let before: Value = parsed.context("it is not one YAML document")?;

    let mut after = before.clone();
    let users = after.get_mut("users").and_then(Value::as_array_mut);
    let providers = users
        .into_iter()
        .flatten()
        .filter_map(|user| user.pointer_mut("/user/auth-provider/config"));
    for settings in providers.filter(|settings| settings[REFRESH_TOKEN] == spent) {
        for (key, token) in updates {
            settings[key] = token.as_str().into();
        }
    }
    if after == before {
        return Ok(());
    }

    // A rename leaves either the old file or the new one, whenever the process stops.
    let mut replacement = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    replacement.write_all(output::to_yaml(&after)?.as_bytes())?;
    let permissions = fs::metadata(&file)?.permissions();
    replacement.as_file().set_permissions(permissions)?;
    replacement.persist(&file)?;
    Ok(())
}
