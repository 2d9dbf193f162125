"""The gate's data: records, policies, options and decisions."""
