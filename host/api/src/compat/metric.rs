//! The metric specs of autoscaling/v2, which HPAs and CustomPodAutoscalers share.

use k8s_openapi::api::autoscaling::v2::MetricIdentifier;

use super::reader::Field;
use crate::scaler::{
    Input,
    input::{MetricSource, ObjectMetricSource, ResourceSource},
};

const TYPES: &str = "write Resource, ContainerResource, Pods, Object or External";

/// What one metric spec measures.
pub struct Metric<'a> {
    pub input: Input,
    /// The resource's or the metric's name.
    pub name: String,
    /// Its `target`, which is not read.
    pub target: Field<'a>,
}

pub fn read<'a>(spec: &Field<'a>) -> Option<Metric<'a>> {
    let kind = spec.get("type").required_text(TYPES)?;
    let source = spec.get(match kind.as_str() {
        "Resource" => "resource",
        "ContainerResource" => "containerResource",
        "Pods" => "pods",
        "Object" => "object",
        "External" => "external",
        other => {
            return spec
                .get("type")
                .refuse(format!("{other:?} is not a type of metric; {TYPES}"));
        }
    });
    source.required(&format!("a metric of type {kind} needs it"))?;

    let mut input = Input::default();
    let name = if kind.ends_with("Resource") {
        let name = source.get("name").required_text("write cpu or memory")?;
        input.resource = Some(ResourceSource {
            name: name.clone(),
            container: source.get("container").text(),
        });
        name
    } else {
        let identifier = source.get("metric");
        let metric = MetricIdentifier {
            name: identifier.get("name").required_text("name the metric")?,
            selector: identifier.get("selector").decode(),
        };
        let name = metric.name.clone();
        match kind.as_str() {
            "Pods" => input.pods_metric = Some(MetricSource { metric }),
            "External" => input.external_metric = Some(MetricSource { metric }),
            _ => {
                let described_object = source
                    .get("describedObject")
                    .required("name its kind and name")?
                    .decode()?;
                input.object_metric = Some(ObjectMetricSource {
                    described_object,
                    metric,
                });
            }
        }
        name
    };
    Some(Metric {
        input,
        name,
        target: source.get("target"),
    })
}
