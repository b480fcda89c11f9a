// Stands in for @grafana/plugin-compat, which imports names that this @grafana/runtime lacks. Nothing here calls it.
module.exports = {};
