# TensorFlow Serving with the models built in. Run export_all.py first.
FROM tensorflow/serving:2.21.0

COPY --chown=65532:65532 models /models
COPY monitoring.config batching.config ready.sh /config/
USER 65532:65532
EXPOSE 8500 8501
HEALTHCHECK --interval=10s --timeout=10s --start-period=300s CMD ["bash", "/config/ready.sh"]

ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501"]
CMD ["--model_config_file=/models/models.config", \
     "--allow_version_labels_for_unavailable_models=true", \
     "--rest_api_timeout_in_ms=300000", \
     "--monitoring_config_file=/config/monitoring.config"]
