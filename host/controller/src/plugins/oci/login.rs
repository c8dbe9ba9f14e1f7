//! Logins, as Docker keeps them. Both functions block, and may run the credential helper that the file names.

use std::{fs, path::Path};

use anyhow::{Context as _, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::secrets::RegistryAuth;

const DOCKER_HUB: &str = "https://index.docker.io/v1/";
/// The user that Azure's registry, which is the one that issues identity tokens, expects with one.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

/// The login for `registry` in an operator's `config.json`.
pub fn from_file(path: Option<&Path>, registry: &str) -> anyhow::Result<RegistryAuth> {
    let Some(path) = path else {
        return Ok(RegistryAuth::Anonymous);
    };
    let bytes = fs::read(path).context("cannot read the registry's dockerConfigFile")?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    login(registry, |server| {
        docker_credential::get_credential_from_reader(text.as_bytes(), server)
    })
    .context("cannot use the registry's dockerConfigFile")
}

/// What `docker login` saved for this user, if anything.
pub fn of_user(registry: &str) -> anyhow::Result<RegistryAuth> {
    let find = |server: &str| match docker_credential::get_credential(server) {
        Err(
            CredentialRetrievalError::ConfigNotFound | CredentialRetrievalError::ConfigReadError,
        ) => Err(CredentialRetrievalError::NoCredentialConfigured),
        found => found,
    };
    login(registry, find).context("cannot use Docker's login")
}

fn login(
    registry: &str,
    find: impl Fn(&str) -> Result<DockerCredential, CredentialRetrievalError>,
) -> anyhow::Result<RegistryAuth> {
    // Docker files the login for its own registry under a URL.
    match find(registry).or_else(|error| {
        if registry == "docker.io" {
            find(DOCKER_HUB)
        } else {
            Err(error)
        }
    }) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic(TOKEN_USER.into(), token))
        }
        Err(CredentialRetrievalError::NoCredentialConfigured) => Ok(RegistryAuth::Anonymous),
        Err(CredentialRetrievalError::HelperFailure { stdout, .. })
            if stdout.contains("credentials not found") =>
        {
            Ok(RegistryAuth::Anonymous)
        }
        // Its output may hold a secret.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
            bail!("the credential helper {helper} failed")
        }
        Err(CredentialRetrievalError::ConfigReadError) => {
            bail!("it is not the JSON that `docker login` writes")
        }
        Err(other) => Err(other.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, registry: &str) -> anyhow::Result<RegistryAuth> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        from_file(Some(file.path()), registry)
    }

    #[test]
    fn a_login_goes_only_to_its_own_registry() {
        let file = |server: &str| {
            format!("\u{feff}{{\"auths\": {{\"{server}\": {{\"auth\": \"YTpi\"}}}}}}\r\n")
        };
        let login = RegistryAuth::Basic("a".into(), "b".into());
        assert_eq!(
            read(&file("https://r.example"), "r.example").unwrap(),
            login
        );
        assert_eq!(
            read(&file("https://index.docker.io/v1/"), "docker.io").unwrap(),
            login
        );
        assert_eq!(read(&file("docker.io"), "docker.io").unwrap(), login);
        assert_eq!(
            read(&file("r.example"), "r.example.net").unwrap(),
            RegistryAuth::Anonymous
        );
    }

    #[test]
    fn a_damaged_file_is_reported_without_its_content() {
        let message = format!("{:#}", read("password: hunter2", "r.example").unwrap_err());
        assert!(
            message.contains("dockerConfigFile") && !message.contains("hunter2"),
            "{message}"
        );
    }
}
