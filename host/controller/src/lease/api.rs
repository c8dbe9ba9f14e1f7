//! The Lease object on the API server.

use futures::{Stream, StreamExt};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api,
    api::PostParams,
    runtime::{WatchStreamExt, watcher},
};

use super::{LeaseApi, Served};
use crate::cluster::{CallError, Cluster, FIELD_MANAGER};

pub(crate) struct ClusterLease {
    api: Api<Lease>,
    name: String,
    served: Served,
}

impl ClusterLease {
    pub fn new(cluster: &Cluster, namespace: &str, name: &str, served: Served) -> Self {
        Self {
            api: Api::namespaced(cluster.client(), namespace),
            name: name.into(),
            served,
        }
    }
}

impl LeaseApi for ClusterLease {
    async fn read(&self) -> Result<Option<Lease>, CallError> {
        Ok(self.api.get_opt(&self.name).await?)
    }

    async fn write(&self, lease: &Lease) -> Result<Lease, CallError> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        let mut lease = lease.clone();
        lease.metadata.name = Some(self.name.clone());
        self.served.write_to(&mut lease);
        Ok(match lease.metadata.resource_version {
            Some(_) => self.api.replace(&self.name, &params, &lease).await?,
            None => self.api.create(&params, &lease).await?,
        })
    }

    fn changes(&self) -> impl Stream<Item = Option<Lease>> + use<> {
        let events = watcher::watch_object(self.api.clone(), &self.name).default_backoff();
        events.filter_map(|event| std::future::ready(event.ok()))
    }
}
