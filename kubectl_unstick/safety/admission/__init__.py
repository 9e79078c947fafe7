"""Webhooks, policies and schema rules that refuse a write."""
