use super::*;

fn parse(text: &str) -> HostConfig {
    HostConfig::parse(text, Path::new("")).unwrap()
}

fn refusal(text: &str) -> String {
    format!("{:#}", HostConfig::parse(text, Path::new("")).unwrap_err())
}

#[test]
fn an_empty_file_grants_config_maps_and_nothing_else() {
    for text in [
        "",
        "# nothing yet\n",
        "---\n",
        "{}",
        "version: 1\nendpoints:\n",
    ] {
        let config = parse(text);
        assert_eq!(
            config.check_watch("v1", "ConfigMap", "shop"),
            Ok(()),
            "{text:?}"
        );
        assert!(config.check_watch("v1", "Pod", "shop").is_err());
        assert!(config.endpoints.is_empty());
    }
}

#[test]
fn an_endpoint_serves_the_namespaces_that_it_lists() {
    let config = parse("endpoints:\n  p: {url: 'http://127.0.0.1:1', namespaces: [shop, team-*]}");
    for (namespace, granted) in [
        ("shop", true),
        ("team-a", true),
        ("shop-2", false),
        ("team", false),
    ] {
        assert_eq!(
            config.endpoint("p", namespace).is_ok(),
            granted,
            "{namespace}"
        );
    }
    assert!(
        config
            .endpoint("q", "shop")
            .unwrap_err()
            .to_string()
            .contains("may use: p")
    );
    assert!(
        config
            .endpoint("q", "other")
            .unwrap_err()
            .to_string()
            .contains("may use: none")
    );
}

#[test]
fn only_leaving_namespaces_out_grants_them_all() {
    let grants = |field: &str| {
        let config = HostConfig::parse(
            &format!("endpoints:\n p:\n  url: http://127.0.0.1:1\n  {field}"),
            Path::new(""),
        );
        config.is_ok_and(|config| config.endpoint("p", "shop").is_ok())
    };
    assert!(grants(""));
    assert!(!grants("namespaces: []"));
    assert!(!grants("namespaces:\n  # - shop"));
}

#[test]
fn a_kind_is_granted_by_its_group_and_namespace() {
    let config = parse("watchKinds: [{apiVersion: batch/v1, kind: Job, namespaces: [shop]}]");
    assert_eq!(config.check_watch("batch/v2", "Job", "shop"), Ok(()));
    assert!(config.check_watch("batch/v1", "Job", "other").is_err());
    assert!(
        config
            .check_watch("other.example/v1", "Job", "shop")
            .is_err()
    );
    assert!(config.check_watch("v1", "ConfigMap", "shop").is_err());
}

#[test]
fn a_repository_gets_the_narrowest_grant_whose_segments_it_starts_with() {
    let config = parse(
        "registries: [{prefix: R.example/team/}, {prefix: r.example/team/a, namespaces: [shop]}]",
    );
    let grant = |repository, namespace| {
        config
            .registry(repository, namespace)
            .ok()
            .map(|grant| grant.prefix.as_str())
    };
    assert_eq!(grant("r.example/team/a", "shop"), Some("r.example/team/a"));
    assert_eq!(grant("r.example/team/a", "other"), Some("r.example/team"));
    for repository in [
        "r.example/team-b/a",
        "r.example/team/../b",
        "r.example",
        "r.example.test/team",
    ] {
        assert_eq!(grant(repository, "shop"), None, "{repository}");
    }
    assert!(
        HostConfig::default()
            .registry("r.example/team/a", "shop")
            .is_err()
    );
}

#[test]
fn a_project_is_granted_only_to_the_namespaces_that_it_lists() {
    let gce = parse("gce: {projects: [{id: prod, namespaces: [shop]}]}").gce;
    assert_eq!(
        (
            gce.check("prod", "shop"),
            gce.serves("shop"),
            gce.serves("other")
        ),
        (Ok(()), true, false)
    );
    assert!(gce.check("prod", "other").is_err() && gce.check("test", "shop").is_err());
    assert!(refusal("gce: {projects: [{id: prod}]}").contains("namespaces"));
}

#[test]
fn secrets_cannot_be_granted() {
    assert!(
        refusal("watchKinds: [{apiVersion: v1, kind: Secret}]")
            .starts_with("watchKinds[0]: trimsail never")
    );
    assert!(
        HostConfig::default()
            .check_watch("v1", "secret", "shop")
            .unwrap_err()
            .to_string()
            .contains("never reads Secrets")
    );
}

#[test]
fn a_mistake_is_refused_with_its_place_and_the_fix() {
    let endpoint =
        |field: &str| format!("endpoints:\n  p:\n    url: http://127.0.0.1:1\n    {field}\n");
    for (text, parts) in [
        (
            "endpoint: {}".into(),
            &["`endpoint`", "endpoints", "line 1"][..],
        ),
        (
            "registries: [{prefix: 'https://r.example'}]".into(),
            &["registries[0]", "no scheme"],
        ),
        (
            "registries: [{prefix: 'r.example/a:1'}]".into(),
            &["registries[0]", "tag"],
        ),
        (
            "endpoints: {p: 'http://127.0.0.1:1'}".into(),
            &["endpoints.p: ", "write endpoints: {NAME: {url: URL}}"],
        ),
        (
            "watchKinds: [ConfigMap]".into(),
            &[
                "watchKinds[0]: ",
                "line 1",
                "write watchKinds: [{apiVersion",
            ],
        ),
        (
            endpoint("namespaces: shop"),
            &[
                "endpoints.p.namespaces: ",
                "line 4",
                "write namespaces: [shop",
            ],
        ),
        ("version:\u{a0}1".into(), &["line 1", "a plain space"]),
        (
            "podNetworks: [10.0.0.1]".into(),
            &["podNetworks", "10.0.0.0/8"],
        ),
        ("version: 2".into(), &["version 1, not 2"]),
        (
            "endpoints:\n  p: {url: 'prometheus:9090'}".into(),
            &["http://", "line 2"],
        ),
        (
            endpoint("tokenfile: t"),
            &["`tokenfile`", "tokenFile", "line 4"],
        ),
        (
            endpoint("tokenFile: absent"),
            &["endpoints.p", "tokenFile absent"],
        ),
        (endpoint("certFile: c"), &["endpoints.p", "keyFile"]),
        (endpoint("caFile: c"), &["endpoints.p", "https://"]),
        (endpoint("namespaces: ['a, b']"), &["\"a, b\"", "line 4"]),
        (endpoint("url: http://127.0.0.1:2"), &["url", "line 4"]),
    ] {
        let message = refusal(&text);
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{text}: {message}"
        );
    }
}

#[test]
fn no_message_shows_a_credential() {
    let endpoint =
        |fields: &str| format!("endpoints: {{p: {{url: 'http://127.0.0.1:1', {fields}}}}}");
    for shown in [
        format!("{:?}", parse(&endpoint("headers: {X-Key: hunter2}"))),
        refusal(&endpoint("headers: {X-Key: hunter2}, typo: 1")),
        refusal(&endpoint("headers: 'X-Key: hunter2'")),
        refusal(&endpoint("headers: {X-Key hunter2}")),
        refusal(&endpoint("headers: {'X-Key hunter2': ''}")),
        refusal(&endpoint("headers: {X-Key: \"hunter2\\nb\"}")),
        refusal("endpoints: {p: {url: 'http://me:hunter2@127.0.0.1:1'}}"),
        format!(
            "{:#}",
            HostConfig::load(None, &["http://me:hunter2@127.0.0.1:1/?a=b".into()]).unwrap_err()
        ),
    ] {
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn the_flag_adds_an_endpoint_for_every_namespace_and_replaces_none() {
    let flag = String::from("p=http://127.0.0.1:1");
    assert!(
        HostConfig::load(None, std::slice::from_ref(&flag))
            .unwrap()
            .endpoint("p", "shop")
            .is_ok()
    );
    assert!(
        HostConfig::load(None, &[flag.clone(), flag])
            .unwrap_err()
            .to_string()
            .contains("has that name")
    );
}

#[test]
fn a_file_from_windows_is_read_and_its_paths_start_beside_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, token) = (
        folder.path().join("config.yaml"),
        folder.path().join("token"),
    );
    let text =
        "\u{feff}endpoints:\r\n  p:\r\n    url: http://127.0.0.1:1\r\n    tokenFile: token\r\n";
    std::fs::write(&token, "t").unwrap();
    std::fs::write(
        &path,
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    assert_eq!(
        HostConfig::load(Some(&path), &[]).unwrap().endpoints["p"].token_file,
        Some(token)
    );

    std::fs::write(&path, vec![b'#'; MAX_FILE_BYTES as usize + 1]).unwrap();
    assert!(format!("{:#}", HostConfig::load(Some(&path), &[]).unwrap_err()).contains("1 MiB"));
}
