//! `Pool`, a scalable custom resource with its count at `spec.size`. Each namespace defines it in a
//! group of its own.

use serde_json::{Value, json};

use crate::{Namespace, open_crd};

impl Namespace {
    #[track_caller]
    pub fn define_pools(&self) {
        let mut crd = open_crd(&self.group(), "v1", "Pool");
        let scale = json!({"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"});
        crd["spec"]["versions"][0]["subresources"] = json!({"status": {}, "scale": scale});
        self.apply_object(&crd);
    }

    /// Deletes the CRD, and every Pool with it.
    #[track_caller]
    pub fn undefine_pools(&self) {
        let crd = format!("customresourcedefinition/pools.{}", self.group());
        self.delete(&crd);
        self.wait_until_gone(&crd);
    }

    /// Applies the Pool `workers`, and returns a reference to it.
    #[track_caller]
    pub fn pool(&self, spec: Value) -> String {
        let api_version = format!("{}/v1", self.group());
        let pool = json!({"apiVersion": api_version, "kind": "Pool", "metadata": {"name": "workers"}, "spec": spec});
        // Discovery can be ahead of, or behind, the handler of a CRD that was defined again.
        crate::eventually("the Pool is accepted", || {
            self.try_apply_object(&pool).is_ok()
        });
        format!("pool.{}/workers", self.group())
    }

    /// The `target` of a Scaler for that Pool.
    pub fn pool_target(&self) -> String {
        format!(
            "target: {{apiVersion: {}/v1, kind: Pool, name: workers}}",
            self.group()
        )
    }

    pub(crate) fn group(&self) -> String {
        format!("{}.example", self.name())
    }
}
