# escape=`
from node:22-alpine
workdir /opt/greeter
copy package.json start.sh `
     app.js ./
copy greeting.txt /etc/greeter/
run chmod +x start.sh
expose 8080
entrypoint ["./start.sh"]
cmd ["--name", "Ada"]
