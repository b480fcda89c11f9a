//! An issuer that honours each refresh token once must not cost the user their login.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
};

use super::{
    form::{Certificates, form},
    server::{FAR_OFF, id_token},
};

const FRESH: &str = "https authorization=Bearer fresh-id-token";

#[tokio::test]
#[ignore = "needs kubectl and openssl; run make test"]
async fn kubectl_is_still_logged_in_after_checks_that_renewed_its_token() {
    let form = form("the user is in the second file, which is a link")
        .oidc("cli", "EXPIRED", "refresh-0")
        .file("first", "current-context: main # untouched")
        .env("KUBECONFIG", ".kube/first:.kube/link");
    let certificates = Certificates::new().await;
    let home = certificates.set_up(&form).await;
    let config = home.file("config");
    symlink(&config, home.file("link")).unwrap();
    fs::set_permissions(&config, fs::Permissions::from_mode(0o640)).unwrap();
    // Strings that kubectl would read as something else if they lost their quotes.
    let odd =
        "- {name: 'no', user: {token: '0123', as: 'y', as-groups: ['1_000', '1e3', '0x1f', '~']}}";
    let before = fs::read_to_string(&config).unwrap() + odd;
    fs::write(&config, &before).unwrap();

    let outputs = tokio::join!(home.nodemuster(), home.nodemuster(), home.nodemuster());
    let _ = [outputs.0, outputs.1, outputs.2].map(|output| output.exits(0));
    assert_eq!(home.seen(), format!("spent refresh-0; {FRESH}"));

    let mut expected: serde_json::Value = serde_saphyr::from_str(&before).unwrap();
    let tokens = &mut expected["users"][0]["user"]["auth-provider"]["config"];
    tokens["id-token"] = id_token(FAR_OFF).into();
    tokens["refresh-token"] = "refresh-1".into();
    let saved = fs::read_to_string(&config).unwrap();
    assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&saved).unwrap(), expected);
    assert_eq!(config.metadata().unwrap().mode() & 0o777, 0o640);
    assert!(home.file("link").is_symlink());
    assert!(fs::read_to_string(home.file("first")).unwrap().ends_with("# untouched"));

    fs::write(&config, saved.replace(&id_token(FAR_OFF), &id_token(1))).unwrap();
    home.kubectl().await.exits(0);
    assert_eq!(home.seen(), format!("spent refresh-1; {FRESH}"));
}

#[tokio::test]
#[ignore = "needs openssl; run make test"]
async fn a_refresh_token_whose_successor_could_not_be_saved_is_not_spent() {
    let certificates = Certificates::new().await;
    let piped = |token| {
        form("a pipe")
            .oidc("cli", token, "refresh-0")
            .flags("--kubeconfig /dev/stdin")
            .cluster("server: 'https://ADDRESS', certificate-authority-data: BASE64(ca.crt)")
    };

    let home = certificates.set_up(&piped("EXPIRED")).await;
    let config = fs::read_to_string(home.file("config")).unwrap();
    let said = home.nodemuster_reading(&config).await.exits(2).stderr;
    assert!(said.contains("its refresh token has not been used"), "{said}");
    assert_eq!(home.seen(), "");

    home.nodemuster_reading(&config.replace(&id_token(1), &id_token(FAR_OFF))).await.exits(0);
    assert_eq!(home.seen(), FRESH);
}
