"""`siftline demo`: the real worker on an embedded broker, with sample support tickets."""
