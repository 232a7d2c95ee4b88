"""Networks for real video. Each drafts the mean, and samples the bridge around it."""
