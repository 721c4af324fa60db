"""Reads each library's model as `Trees`. Each module has ``convert(model, categorical, has_classes)``."""
