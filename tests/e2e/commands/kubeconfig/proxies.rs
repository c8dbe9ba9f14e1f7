//! HTTP and SOCKS proxies in front of the API server.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::*;

const SOCKS_VERSION: u8 = 5;

/// A proxy that speaks both protocols, and connects only to the API server.
struct Tunnel {
    address: String,
    _task: AbortOnDropHandle<()>,
}

impl Tunnel {
    /// Also points the kubeconfig at an address that only this proxy can reach.
    fn start(setup: &mut Setup) -> Self {
        let cluster = &mut setup.kubeconfig["clusters"][0]["cluster"];
        let api_server = cluster["server"].as_str().unwrap().replace("https://", "");
        // The name is loopback, but is not the `localhost` that clients never proxy.
        let alias = format!("api.localhost:{}", free_port());
        cluster["server"] = format!("https://{alias}").into();
        cluster["tls-server-name"] = "localhost".into();

        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let task = runtime().spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(
                    BufReader::new(client),
                    alias.clone(),
                    api_server.clone(),
                ));
            }
        });
        Self {
            address,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

async fn serve(
    mut client: BufReader<TcpStream>,
    alias: String,
    api_server: String,
) -> io::Result<()> {
    let destination = if client.fill_buf().await?.first() == Some(&SOCKS_VERSION) {
        accept_socks(&mut client).await?
    } else {
        accept_connect(&mut client).await?
    };
    if destination == alias {
        let mut server = TcpStream::connect(api_server).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await?;
    }
    Ok(())
}

async fn accept_connect(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(head.split(' ').nth(1).unwrap_or_default().into())
}

/// RFC 1928, with no login and a destination that is a name.
async fn accept_socks(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let _version = client.read_u8().await?;
    let _methods = read_counted(client).await?;
    client.write_all(&[SOCKS_VERSION, 0]).await?;

    let _command_and_address_type = client.read_u32().await?;
    let host = read_counted(client).await?;
    let port = client.read_u16().await?;
    let succeeded = [SOCKS_VERSION, 0, 0, 1, 127, 0, 0, 1, 0, 0];
    client.write_all(&succeeded).await?;
    Ok(format!("{}:{port}", String::from_utf8_lossy(&host)))
}

async fn read_counted(client: &mut BufReader<TcpStream>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

#[test]
fn https_proxy_is_used_unless_no_proxy_covers_the_server() {
    let mut setup = Setup::new();
    let tunnel = Tunnel::start(&mut setup);
    for scheme in ["", "http://", "socks5://"] {
        let proxy = format!("{scheme}{}", tunnel.address);
        setup.assert_both_work(&[("HTTPS_PROXY", &proxy), ("NO_PROXY", "other.localhost,")]);
    }

    let mut direct = trimsail();
    direct
        .arg("targets")
        .env("KUBECONFIG", setup.save())
        .envs([("HTTPS_PROXY", &*tunnel.address), ("NO_PROXY", "localhost")]);
    assert_says(&failure(1, &mut direct), &["cannot use the API server"]);
}

#[test]
fn proxy_url_is_used_whatever_the_environment_says() {
    let mut setup = Setup::new();
    let tunnel = Tunnel::start(&mut setup);
    for scheme in ["http", "socks5"] {
        setup.kubeconfig["clusters"][0]["cluster"]["proxy-url"] =
            format!("{scheme}://{}", tunnel.address).into();
        setup.assert_both_work(&[("HTTPS_PROXY", DEAD_PROXY), ("NO_PROXY", "*")]);
    }
}
