# The toolweir command on the official Envoy image. Build it in dist/, on a Linux no newer than the image's:
#   docker build -t toolweir .
#   docker run -p 127.0.0.1:8080:8080 -v "$PWD:/etc/toolweir:ro" -e TOOLWEIR_KEY toolweir
FROM envoyproxy/envoy:v{envoy}
ADD {archive} /usr/local/bin/
USER envoy
ENV XDG_CACHE_HOME=/tmp
WORKDIR /etc/toolweir
EXPOSE 8080
ENTRYPOINT ["toolweir"]
CMD ["run", "toolweir.yaml", "--listen", "0.0.0.0:8080"]
