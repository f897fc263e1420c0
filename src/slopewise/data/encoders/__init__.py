"""Pretrained networks that are held fixed, and turn texts and pictures into features."""
