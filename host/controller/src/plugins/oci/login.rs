//! Logins, as Docker keeps them. Both functions block, and may run the credential helper that the
//! file names.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::secrets::RegistryAuth;
use serde_json::Value;

use super::RegistryError;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// The user that goes with an identity token. Only Azure's registry issues those.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// No message holds the file's content or a helper's output, since either may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error("it is not the JSON that `docker login` writes")]
    InvalidConfig,
    #[error("the credential helper {0} failed")]
    HelperFailed(String),
    #[error("cannot run its credential helper; install that, or remove credsStore and credHelpers")]
    HelperMissing,
    #[error("{0}")]
    Other(CredentialRetrievalError),
}

/// The login for `registry` in an operator's `config.json`.
pub fn from_file(path: Option<&Path>, registry: &str) -> Result<RegistryAuth, RegistryError> {
    let Some(path) = path else {
        return Ok(RegistryAuth::Anonymous);
    };
    let config = fs::read(path).map_err(RegistryError::UnreadableLogin)?;
    login(&config, registry).map_err(RegistryError::Login)
}

/// What `docker login` saved for this user, if anything.
pub fn of_user(registry: &str) -> Result<RegistryAuth, LoginError> {
    let folder = env::var_os("DOCKER_CONFIG")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&env::var_os("HOME")?).join(".docker")));
    let config = folder.and_then(|folder| fs::read(folder.join("config.json")).ok());

    match login(&config.unwrap_or_default(), registry) {
        // The registry may need no login.
        Err(LoginError::InvalidConfig) => Ok(RegistryAuth::Anonymous),
        result => result,
    }
}

fn login(config: &[u8], registry: &str) -> Result<RegistryAuth, LoginError> {
    use CredentialRetrievalError::{
        ConfigReadError, HelperCommunicationError, HelperFailure, NoCredentialConfigured,
    };

    let config = trimsail_text::decode(config);
    if config.trim().is_empty() {
        return Ok(RegistryAuth::Anonymous);
    }
    let mut config = serde_json::from_str(&config).map_err(|_| LoginError::InvalidConfig)?;
    remove_empty_strings(&mut config);
    let config = config.to_string();

    let find = |server| docker_credential::get_credential_from_reader(config.as_bytes(), server);
    let credential = match find(registry) {
        // Docker files the login for its own registry under a URL.
        Err(_) if registry == "docker.io" => find(DOCKER_HUB),
        found => found,
    };
    match credential {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic(TOKEN_USER.into(), token))
        }
        Err(NoCredentialConfigured) => Ok(RegistryAuth::Anonymous),
        // These words are how the helpers' protocol says that there is no login.
        Err(HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(HelperFailure { helper, .. }) => Err(LoginError::HelperFailed(helper)),
        Err(HelperCommunicationError) => Err(LoginError::HelperMissing),
        Err(ConfigReadError) => Err(LoginError::InvalidConfig),
        Err(other) => Err(LoginError::Other(other)),
    }
}

/// Docker reads an empty string as an absent field. The library would take `"credsStore": ""` for
/// a helper's name, and `"auth": ""` for a damaged login.
fn remove_empty_strings(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| field.as_str() != Some(""));
        fields.values_mut().for_each(remove_empty_strings);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str, registry: &str) -> Result<RegistryAuth, RegistryError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        from_file(Some(file.path()), registry)
    }

    fn basic() -> RegistryAuth {
        RegistryAuth::Basic("a".into(), "b".into())
    }

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        for (server, registry, expected) in [
            ("https://r.example", "r.example", basic()),
            ("https://index.docker.io/v1/", "docker.io", basic()),
            ("docker.io", "docker.io", basic()),
            ("r.example", "r.example.net", RegistryAuth::Anonymous),
        ] {
            let config = json!({"auths": {server: {"auth": "YTpi"}}});
            let text = format!("\u{feff}{config}\r\n");
            assert_eq!(read(&text, registry).unwrap(), expected, "{server}");
        }
    }

    #[test]
    fn an_empty_string_is_an_absent_field() {
        let config = json!({
            "credsStore": "",
            "auths": {
                "private.example": {"auth": "YTpi", "identitytoken": "", "username": "", "password": ""},
                "logged-out.example": {"auth": ""},
            },
        });
        let login = |registry| read(&config.to_string(), registry).unwrap();
        assert_eq!(login("private.example"), basic());
        assert_eq!(login("logged-out.example"), RegistryAuth::Anonymous);
        assert_eq!(login("public.example"), RegistryAuth::Anonymous);
        assert_eq!(read("", "r.example").unwrap(), RegistryAuth::Anonymous);
    }

    #[test]
    fn a_helper_that_is_named_and_missing_is_an_error() {
        let result = read(r#"{"credsStore": "not-installed"}"#, "r.example");
        assert!(
            matches!(result, Err(RegistryError::Login(LoginError::HelperMissing))),
            "{result:?}"
        );
    }

    #[test]
    fn a_damaged_file_is_reported_without_its_content() {
        let error = read("password: hunter2", "r.example").unwrap_err();
        let message = error.to_string();
        assert!(message.contains("dockerConfigFile"), "{message}");
        assert!(!message.contains("hunter2"), "{message}");
    }
}
