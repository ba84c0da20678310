"""Histories that dbt and dlt have really made, brought into rowprint."""
