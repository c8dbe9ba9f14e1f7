//! `http: {endpoint}`: one GET to an endpoint.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use trimsail_api::scaler::HttpSource;
use trimsail_engine::Reading;
use url::Url;

use super::{
    document,
    source::{Outcome, Source},
    web::{Connection, Reply},
};

pub struct HttpEndpoint {
    connection: Arc<Connection>,
    url: Url,
    pointer: Option<String>,
}

impl HttpEndpoint {
    pub fn open(spec: &HttpSource, connection: Arc<Connection>) -> Result<Self, String> {
        Ok(Self {
            url: connection.url(&spec.path)?,
            pointer: spec.pointer.clone(),
            connection,
        })
    }
}

impl Source for HttpEndpoint {
    fn name(&self) -> &'static str {
        "http"
    }

    fn read(&mut self) -> BoxFuture<'_, Outcome> {
        async {
            let body = self.connection.get(&self.url).await.and_then(Reply::text);
            let body = body.map_err(|cause| self.connection.blame(&cause))?;
            document::extract(body, self.pointer.as_deref()).map(Reading::Document)
        }
        .boxed()
    }
}
