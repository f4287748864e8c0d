"""Infrastructure without OCR logic: schemas, atomic writes, the cache and platform detection."""
