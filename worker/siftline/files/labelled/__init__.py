"""Texts with their labels: references files, and the exports of annotation tools."""
