pub mod cluster;
pub mod host;
pub mod outcome;
pub mod report;
pub mod subject;
pub mod vcenter;
