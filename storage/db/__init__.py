"""The database itself: engines, schema, blobs, the work queue, migration and backup."""
